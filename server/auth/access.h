/*
 * The one way to a handler. A request's token is checked against its route when the headers are in,
 * and again before the handler runs and for as long as the request is parked.
 */
#pragma once

#include "server/api/context.h"

/* Who made a request. It holds copies, since the token may be revoked while the request lasts. */
struct pass {
    struct digest credential; /* of what was shown: a token, a sign-in code or a cookie */
    bool browser;             /* it was one of the last two, and the rest describes its maker */
    char *name;
    enum role role;
    char *project; /* to which the request is confined, or NULL */

    bool needed;           /* without it the request would have been refused */
    bool audited;          /* see audit.h */
    char *idempotency_key; /* see submit.c */
};

extern const struct http_guard ACCESS_GUARD;

/* Runs the handler, unless the token has been revoked by now. */
void access_proceed(struct http_request *request);
/* What was shown, if it is still good. */
const struct token *access_credential(const struct http_request *request);
bool access_role_may(int role, const struct http_route *route);

/* For the caller to free. */
char *access_cookie_name(const struct server *server);
/* The session in the request's cookie, or NULL. */
const struct token *access_session(const struct http_request *request);
/* Answers, and returns true, unless the request is from the dashboard's own page. */
bool access_refuse_forgery(struct http_request *request);
