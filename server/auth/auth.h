/*
 * Authenticates requests, and checks a token's role against the route. A token is checked when the
 * headers arrive, again just before the handler runs, and throughout a long poll.
 */
#pragma once

#include "server/auth/token_table.h"
#include "server/http/http.h"

/* The http_route.roles_and_scope of a route that needs no token. */
#define ACCESS_ANYONE 0

struct auth {
    bool public_reads;  /* GET routes that allow the read role need no token */
    int64_t max_writes; /* per minute and token */
    struct token_table tokens;
    struct login_throttle throttle;
};

/* The sender of a request. It holds copies, since the token may be revoked during the request. */
struct identity {
    struct digest credential; /* the digest of the token, sign-in code or cookie that was sent */
    bool is_derived; /* a code or cookie was sent; the fields below describe its parent token */
    char *name;
    enum role role;
    char *project;       /* the project to which the request is restricted, or NULL */
    int64_t host_id;     /* set for an agent's token */
    bool token_required; /* the route would have refused an anonymous request */
    bool audited;        /* the request has its audit entry */
};

/*
 * Sets request->identity if the request has a valid credential. Replies 401, 403 or 429 if the
 * request may not use its route.
 */
void auth_check_request(struct auth *auth, struct http_request *request);
/* Returns an error message if the request needs a token that has since expired or been revoked. */
const char *auth_recheck(const struct auth *auth, const struct http_request *request);
void auth_free_identity(struct identity *identity);

/* Returns the token, code or session that the request sent, or NULL if it is not valid any more. */
const struct token *auth_credential(const struct auth *auth, const struct http_request *request);
/* Returns true if any of the roles, a mask of enum role, may use the route. */
bool auth_role_allows(int roles, const struct http_route *route);

/* Returns the name of the session cookie, which the caller frees. */
char *auth_cookie_name(const struct auth *auth);
/* Returns the session that the request's cookie names, or NULL. */
const struct token *auth_session(const struct auth *auth, const struct http_request *request);
/* Replies 403 and returns false unless the request comes from the dashboard's own page. */
bool auth_check_csrf(struct http_request *request);
