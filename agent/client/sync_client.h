/* The agent's line to the server: it enrols, then keeps one long poll open at all times. */
#pragma once

#include "common/client/client.h"
#include "common/protocol/sync.h"

/* In the data folder. */
#define LINK_IDENTITY_FILE "identity.json"

struct sync_client_settings {
    uv_loop_t *loop;
    struct client *client;
    const char *name;
    const char *token_file;    /* holds the enrolment token; read only to enrol */
    const char *identity_file; /* where the agent's own token is kept */

    /* Fills poll->held and poll->health, for the link to free. */
    void (*describe)(struct legacy_sync_poll *poll, void *context);
    /* Gets the reply to the newest poll, and no other. Returns false to pause before the next. */
    bool (*desired)(const json_t *reply, void *context);
    /* The link is over: it has left, or with an error the server will not have this agent. */
    void (*ended)(const struct error *error, void *context);
    void *context;
};

/* Each returns a token for the caller to free, or NULL. The agent's own is for one name alone. */
char *sync_client_read_own_token(const char *identity_file, const char *name);
char *sync_client_read_enroll_token(const char *path, struct error *error);

/* What settings points to must outlast the link. Nothing is sent before the first inventory. */
struct sync_client *sync_client_open(const struct sync_client_settings *settings, struct error *error);
/* Returns whether it differs from the one before. */
bool sync_client_set_inventory(struct sync_client *link, json_t *inventory);
/* Replaces the open poll, since what the agent holds has changed. */
void sync_client_poll_now(struct sync_client *link);
/*
 * Tells the server to send no more work, briefly waits for it to hear, and calls ended. Returns
 * whether there was a server to tell.
 */
bool sync_client_leave(struct sync_client *link);
/* How long to bear with a server that refuses a call: about a lease. */
int64_t sync_client_refusal_timeout(const struct sync_client *link);
/* Close the client first. */
void sync_client_close(struct sync_client *link);
