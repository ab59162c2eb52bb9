/* Who may call. Tokens are known by their digests alone, in memory and in the store. */
#pragma once

#include "common/os/data_dir.h"
#include "server/auth/rate_limit.h"
#include "server/db/store.h"

/* As bits, so that a route can name several. */
enum role {
    ROLE_ADMIN = 1 << 0,
    ROLE_READ = 1 << 1,
    ROLE_SIGN_IN = 1 << 2, /* traded, once, for a session */
    ROLE_ENROLL = 1 << 3,  /* traded for an agent's token */
    ROLE_AGENT = 1 << 4,
    ROLE_SESSION = 1 << 5, /* a browser's cookie; no route names it, as it acts as its maker */
    ROLE_SUBMIT = 1 << 6,  /* within one project; see scopes.h */
};
#define DERIVED_ROLES (ROLE_SIGN_IN | ROLE_SESSION)

/* What does not apply, or is unknown, is 0 or NULL. */
struct token {
    char *name;
    struct digest digest;
    enum role role;
    char *project;     /* of a submit token */
    int64_t host_id;   /* of an agent's */
    char *enrolled_by; /* of an agent's: the name of the token that it was traded for */
    int64_t created_at;
    int64_t expires_at;
    struct rate_limit writes; /* not stored */
};

struct token_table {
    struct store *store;
    const struct data_dir *data;
    struct map by_digest;
    struct map by_name;
    json_t *hosts_enrolled; /* an enrolment token's name -> how many agents' tokens came of it */
};

/*
 * Loads the tokens, and makes admin.token and enroll.token in the data folder if they are absent.
 * Those two files have the last word on the tokens named "admin" and "enrol".
 */
bool token_table_open(struct token_table *table, struct store *store,
                      const struct data_dir *data, struct error *error);
void token_table_close(struct token_table *table);

/* Each gives NULL for a token that is unknown or has expired, or whose maker is or has. */
const struct token *token_table_find(const struct token_table *table, const struct digest *digest);
const struct token *token_table_find_by_name(const struct token_table *table, const char *name);
/* The token behind a code or a session; any other token is its own. */
const struct token *token_table_parent(const struct token_table *table, const struct token *token);
/* The name of the file that holds the token, or NULL. */
const char *token_file_name(const struct token *token);

/* ---- Changes, which add to the store's current batch and outdate pointers to tokens ---- */

/* Returns the secret of a token like the draft, which replaces any of that name. */
struct digest token_table_issue(struct token_table *table, const struct token *fields);
/*
 * Issues a sign-in code or a session on behalf of a token, or of that token's own maker. It is good
 * only while its maker is, so revoking a token signs its browsers out.
 */
struct digest token_table_derive(struct token_table *table, const struct token *from,
                                 enum role role, int64_t lifetime);
void token_table_revoke(struct token_table *table, const struct token *token);
/* Revokes a token that has a file, by writing a new one there. */
bool token_table_rotate_file(struct token_table *table, const struct token *token,
                             struct error *error);

const char *role_name(enum role role);
/* 0 for a name that is no role's. */
enum role role_from_name(const char *name);
