/*
 * Describes the supported forges (GitHub, GitLab and Gitea). forge.c has one table entry for each,
 * and forge_events.c reads their webhooks. The functions do no I/O and are safe on any thread.
 */
#pragma once

#include "common/util/buffer.h"
#include "common/util/digest.h"
#include "common/util/json.h"
#include "server/projects/repository.h"

enum webhook_auth {
    WEBHOOK_SIGNED_BODY,    /* "sha256=" and an HMAC of the body as sent */
    WEBHOOK_SIGNED_PAYLOAD, /* an HMAC of the JSON, even if that came inside a form */
    WEBHOOK_TOKEN,          /* the secret itself */
};

enum forge_state { FORGE_PENDING, FORGE_PASSED, FORGE_FAILED, FORGE_ERROR, FORGE_CANCELLED };

struct forge {
    const char *name;
    const char *api_path; /* the API's path on a self-hosted instance */
    bool has_subgroups;   /* a repository's path may have more than two parts */

    const char *event_header, *delivery_header, *auth_header;
    enum webhook_auth auth;
    const char *push_event, *pull_event;
    const char *pull_refs; /* where the base repository keeps a pull request's head */
    const struct payload_paths *paths;

    const char *authorization; /* the start of the header that carries the API token */
    const char *states[FORGE_CANCELLED + 1];
    size_t description_limit;
};

enum { FORGE_GITEA, FORGE_GITLAB, FORGE_GITHUB };

/* A zeroed entry ends the table. A webhook is from the first forge whose event_header it has. */
extern const struct forge FORGES[];

const struct forge *forge_find(const char *name, struct error *error);
/* Guesses the forge from the host's name. Returns NULL if it cannot. */
const struct forge *forge_of_remote(const struct remote *remote);
/* The remote must not be local. The caller frees the result. */
char *forge_guess_api_url(const struct forge *forge, const struct remote *remote);
char *forge_guess_repository(const struct forge *forge, const struct remote *remote);

/* ---- Webhooks ---- */

/* The location of each value in a webhook's JSON payload, as keys joined by dots. */
struct payload_paths {
    const char *repository, *action, *number, *commit, *head_id, *base_id, *author;
    const char *const *start_actions; /* the pull request actions that bring a new commit */
    const char *const *close_actions;
    const char *new_commits; /* absent from an "update" that brings no commit */
};

struct forge_delivery {
    const struct forge *forge;
    const char *event; /* the value of the forge's event_header */
    const char *auth;  /* the value of the forge's auth_header */
    const char *body;
    size_t length;
};

enum forge_event_kind { EVENT_IGNORED, EVENT_PUSH, EVENT_PULL, EVENT_PULL_CLOSED };

struct forge_event {
    enum forge_event_kind kind;
    const char *why; /* the reason, for EVENT_IGNORED */
    char *repository;
    char *commit;
    char *branch;   /* for a push */
    int64_t number; /* this and the following members are for a pull request */
    char *author;
    bool from_fork;
};

/*
 * Authenticates and parses a webhook. Fails with ERROR_REFUSED unless the sender knew the secret.
 * Call forge_event_free() in either case.
 */
bool forge_read_event(const struct forge_delivery *delivery, const char *secret,
                      struct forge_event *event, struct error *error);
void forge_event_free(struct forge_event *event);

/* Returns the HMAC-SHA256 of the bytes. */
struct digest forge_sign(const char *secret, const char *bytes, size_t length);
