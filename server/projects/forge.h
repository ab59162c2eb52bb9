/*
 * GitHub, GitLab and Gitea: what they send, and what they take. No I/O, and safe on any thread.
 * forge.c has their table and their statuses; forge_events.c reads their webhooks.
 */
#pragma once

#include "common/protocol/verdict.h"
#include "common/util/buffer.h"
#include "common/util/digest.h"
#include "common/util/json.h"
#include "server/notify/http_post.h"
#include "server/projects/url_checks.h"

enum webhook_auth {
    WEBHOOK_SIGNED_BODY,    /* "sha256=" and an HMAC of the body as sent */
    WEBHOOK_SIGNED_PAYLOAD, /* an HMAC of the JSON, even if that came inside a form */
    WEBHOOK_TOKEN,          /* the secret itself */
};

enum forge_state { FORGE_PENDING, FORGE_PASSED, FORGE_FAILED, FORGE_ERROR, FORGE_CANCELLED };

struct forge {
    const char *name;
    const char *api_path; /* on a site of one's own */
    bool nests;           /* a repository's path may have more than two parts */

    const char *event_header, *delivery_header, *auth_header;
    enum webhook_auth auth;
    const char *push_event, *pull_event;
    const char *pull_refs; /* where the base repository keeps a pull request's head */
    const struct payload_paths *paths;

    const char *authorization; /* a header, up to the token */
    const char *states[FORGE_CANCELLED + 1];
    size_t description_limit;
};

/* Ends with a zeroed entry. The first whose event_header a request has is its sender. */
extern const struct forge FORGES[];

const struct forge *forge_find(const char *name, struct error *error);
/* NULL unless the host's name gives it away. */
const struct forge *forge_of_remote(const struct remote *remote);
/* For the caller to free. The remote is not a local one. */
char *forge_guess_api_url(const struct forge *forge, const struct remote *remote);
char *forge_guess_repository(const struct forge *forge, const struct remote *remote);

/* ---- Commit statuses ---- */

struct forge_account {
    const struct forge *forge;
    const char *api_url;
    const char *repository;
    const char *token;
};

/*
 * status is {"commit", "context", "description"}, with "verdict" unless it is pending, and perhaps
 * "link", "branch", and "fork", the number of a pull request from a fork.
 */
void forge_write_status(const struct forge_account *account, const json_t *status,
                        struct post_request *request);

/* ---- Webhooks ---- */

/* Where a payload has each fact, as keys joined by dots. */
struct payload_paths {
    const char *repository, *action, *number, *commit, *head_id, *base_id, *author;
    const char *const *starts; /* the actions that bring a commit */
    const char *const *ends;
    const char *new_commits; /* absent from an "update" that changed only the title or the like */
};

struct forge_delivery {
    const struct forge *forge;
    const char *event; /* these two from its headers */
    const char *auth;
    const char *body;
    size_t length;
};

enum forge_event_kind { EVENT_IGNORED, EVENT_PUSH, EVENT_PULL, EVENT_PULL_CLOSED };

struct forge_event {
    enum forge_event_kind kind;
    const char *why; /* it is ignored */
    char *repository;
    char *commit;
    char *branch;   /* of a push */
    int64_t number; /* the rest are of a pull request */
    char *author;
    bool from_fork;
};

/* Fails with ERROR_REFUSED unless the sender knew the secret. Call forge_event_free() either way.
 */
bool forge_read_event(const struct forge_delivery *delivery, const char *secret,
                      struct forge_event *event, struct error *error);
void forge_event_free(struct forge_event *event);

/* HMAC-SHA256. */
struct digest forge_sign(const char *secret, const char *bytes, size_t length);
