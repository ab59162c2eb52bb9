/* Stores API tokens, source grants and the audit log. Writes are added to the current batch. */
#pragma once

#include "server/db/store.h"

/* A field that does not apply to the token is 0 or NULL. */
struct stored_token {
    const char *name;
    const char *digest;
    const char *role;
    int64_t host_id;
    int64_t expires_at;
    const char *project;
    const char *enrolled_by; /* the name of the token that enrolled this agent */
    int64_t created_at;
};

/* Deletes expired tokens and calls found() for the others. Call it before the first commit. */
bool store_load_tokens(struct store *store, int64_t now,
                       void (*found)(const struct stored_token *token, void *context),
                       void *context, struct error *error);
void store_save_token(struct store *store, const struct stored_token *token);
void store_remove_token(struct store *store, const char *name);

void store_grant_source(struct store *store, const char *source, const char *project);
/* Removes every project's grant of a source bundle that has been deleted. */
void store_revoke_source(struct store *store, const char *source);

struct audit_entry {
    int64_t at;
    const char *token; /* its name, and never its value */
    const char *role;
    bool browser; /* the request came from a browser session */
    const char *address;
    const char *method;
    const char *path;
    const char *project; /* may be NULL */
    const char *detail;  /* may be NULL */
};

void store_add_audit(struct store *store, const struct audit_entry *entry);

/* id, project -> an object if the run or job with that id belongs to the project */
store_query query_owned_run;
/* key, project -> an object if the project has uploaded the source with that digest */
store_query query_granted_source;
/* key (a token name), project, cursor, limit -> {"entries": [...], "next"}, newest first */
store_query query_audit;
