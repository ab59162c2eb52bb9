/*
 * The agent's connection to the server. It enrolls if necessary, and then keeps one long poll open
 * at all times. common/protocol/sync.h describes the messages.
 */
#pragma once

#include "common/client/client.h"
#include "common/protocol/sync.h"

struct sync_client_settings {
    uv_loop_t *loop;
    struct client *client;
    const char *name;
    const char *token_file;    /* contains the enrollment token, and is read only to enroll */
    const char *identity_file; /* stores the agent's own token */

    /* Adds the agent's attempts, health and lifetime to a poll that is about to be sent. */
    void (*fill_poll)(struct sync_poll *poll, void *context);
    /* Receives only the reply to the newest poll. Returns false to delay the next poll. */
    bool (*on_reply)(struct sync_reply *reply, void *context);
    /* Called once, after sync_client_leave(), or with an error if the server rejects the agent. */
    void (*on_ended)(const struct error *error, void *context);
    void *context;
};

/* Returns the agent's own token, or NULL if it has none for that name. The caller frees it. */
char *sync_client_read_own_token(const char *identity_file, const char *name);
/* Returns NULL on failure. The caller frees the token. */
char *sync_client_read_enroll_token(const char *path, struct error *error);

/* Nothing is sent until an inventory is set. What settings points to must outlive the result. */
struct sync_client *sync_client_open(const struct sync_client_settings *settings,
                                     struct error *error);
/* Takes ownership of the inventory. Returns whether it differs from the previous one. */
bool sync_client_set_inventory(struct sync_client *sync, struct inventory_report inventory);
/* Replaces the open poll. Call it when the agent's state has changed. */
void sync_client_poll_now(struct sync_client *sync);
/*
 * Asks the server to send no more work, waits briefly for its reply, and then calls on_ended.
 * Returns false if the server cannot be notified, or already has been.
 */
bool sync_client_leave(struct sync_client *sync);
/* Returns how long to keep retrying a request that the server refuses, which is about one lease. */
int64_t sync_client_refusal_timeout(const struct sync_client *sync);
/* Close the HTTP client first. */
void sync_client_close(struct sync_client *sync);
