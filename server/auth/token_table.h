/*
 * The API tokens, in memory and in the database. Only a digest of each secret is stored. A new
 * secret is 64 random hex digits, so it is returned in a struct digest although it is plaintext.
 *
 * Sign-in codes and browser sessions are derived tokens. Each has a parent token, acts with the
 * parent's role, and is valid only while the parent is.
 */
#pragma once

#include "common/os/data_dir.h"
#include "server/auth/rate_limit.h"
#include "server/db/store.h"

/* Roles are bits, so that a route can allow several. */
enum role {
    ROLE_ADMIN = 1 << 0,
    ROLE_READ = 1 << 1,
    ROLE_SIGN_IN = 1 << 2, /* a code that is exchanged once for a session */
    ROLE_ENROLL = 1 << 3,  /* exchanged for an agent's token */
    ROLE_AGENT = 1 << 4,
    ROLE_SESSION = 1 << 5, /* a browser's cookie; routes check its parent's role */
    ROLE_SUBMIT = 1 << 6,  /* restricted to one project; see scopes.h */
};
#define DERIVED_ROLES (ROLE_SIGN_IN | ROLE_SESSION)

/* A field that does not apply, or is unknown, is 0 or NULL. */
struct token {
    char *name;
    struct digest digest;
    enum role role;
    char *project;     /* for a submit token */
    int64_t host_id;   /* for an agent's token */
    char *enrolled_by; /* for an agent's token: the name of the enrollment token */
    int64_t created_at;
    int64_t expires_at;
    struct rate_limit writes; /* not stored */
};

struct token_table {
    struct store *store;
    const struct data_dir *data;
    struct map by_digest;
    struct map by_name;
    json_t *hosts_enrolled; /* maps an enrollment token's name to its number of agent tokens */
};

/*
 * Loads the tokens, and creates admin.token and enroll.token in the data directory if they are
 * missing. Those two files override the stored tokens named "admin" and "enrol".
 */
bool token_table_open(struct token_table *table, struct store *store, const struct data_dir *data,
                      struct error *error);
void token_table_close(struct token_table *table);

/* These return NULL if the token, or its parent, is unknown or has expired. */
const struct token *token_table_find(const struct token_table *table, const struct digest *digest);
const struct token *token_table_find_by_name(const struct token_table *table, const char *name);
/* Returns the parent of a code or a session, and the token itself for any other role. */
const struct token *token_table_parent(const struct token_table *table, const struct token *token);
/* Returns the name of the file in the data directory that holds the token, or NULL. */
const char *token_file_name(const struct token *token);

/* The functions below add to the current database batch, and invalidate pointers to tokens. */

/* Creates a token with the given fields, replacing any of that name. Returns its plaintext. */
struct digest token_table_issue(struct token_table *table, const struct token *fields);
/*
 * Creates a sign-in code or a session, and returns its plaintext. Its parent is `from`, or the
 * parent of `from`. Revoking a token therefore signs out its browsers.
 */
struct digest token_table_derive(struct token_table *table, const struct token *from,
                                 enum role role, int64_t lifetime);
void token_table_revoke(struct token_table *table, const struct token *token);
/* Revokes admin.token or enroll.token by writing a new secret to its file. */
bool token_table_rotate_file(struct token_table *table, const struct token *token,
                             struct error *error);

const char *role_name(enum role role);
/* Returns 0 for an unknown name. */
enum role role_from_name(const char *name);
