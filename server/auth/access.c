#include "server/auth/access.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/os/clock.h"
#include "common/util/text.h"
#include "server/api/routes.h"
#include "server/auth/scopes.h"

#define PAGE_HEADER "CI-Farm-Page"
#define REVOKED "this token was revoked, or expired, while the request was under way; get another"

static const char *bearer_secret(const struct http_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = http_header(request, "Authorization");
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return NULL;
    header += strlen(scheme);
    return header + strspn(header, " ");
}

/* Cookies ignore the port, so two farms on one machine need names of their own. */
char *access_cookie_name(const struct server *server)
{
    const struct token *admin = map_get(&server->tokens.by_name, role_name(ROLE_ADMIN));
    return mem_printf("ci_farm_%.8s", admin->digest.hex);
}

static const struct token *find_secret(const struct server *server, const char *secret)
{
    struct digest digest = digest_of(secret, strlen(secret));
    return tokens_find(&server->tokens, &digest);
}

const struct token *access_session(const struct http_request *request)
{
    char *name = access_cookie_name(request->context);
    const char *cookie = http_cookie(request, name);
    free(name);
    const struct token *session = cookie ? find_secret(request->context, cookie) : NULL;
    return session && session->role == ROLE_SESSION ? session : NULL;
}

const struct token *access_credential(const struct http_request *request)
{
    const struct server *server = request->context;
    return request->pass ? tokens_find(&server->tokens, &request->pass->credential) : NULL;
}

/*
 * SameSite lets a cookie through from another port or a sibling host. But a page there cannot add a
 * header without the server's leave, which it never gives. Unlike a comparison of Origin with Host,
 * this holds whatever a proxy does to names and paths.
 */
bool access_refuse_forgery(struct http_request *request)
{
    const char *site = http_header(request, "Sec-Fetch-Site");
    if (http_header(request, PAGE_HEADER) && (!site || text_equal(site, "same-origin")))
        return false;
    http_reply_error(request, 403,
                     "a cookie makes changes only from the dashboard, which sends the "
                     "header " PAGE_HEADER "; let it through any proxy, or send a token");
    return true;
}

bool access_role_may(int role, const struct http_route *route)
{
    return route->access & role;
}

static bool is_open_to_all(const struct server *server, const struct http_route *route)
{
    return route->access == ACCESS_ANYONE ||
           (server->public_reads && text_equal(route->method, "GET") &&
            access_role_may(ROLE_READ, route));
}

static const char *remedy_for(const struct http_route *route)
{
    if (access_role_may(ROLE_ENROL, route))
        return "use enroll.token from the server's data folder, or another enrolment token";
    if (access_role_may(ROLE_AGENT, route))
        return "an agent gets its own by enrolling";
    return "use admin.token from the server's data folder, or one from 'ci-farm token create'";
}

/* ---- With the headers ---- */

static void refuse_stranger(struct http_request *request, bool has_secret)
{
    struct server *server = request->context;
    int64_t wait =
        has_secret ? throttle_note(&server->wrong_tokens, http_client(request).text, clock_steady())
                   : 0;
    http_add_header(request, "WWW-Authenticate", "Bearer");
    if (wait) {
        http_reply_later(request, 429, wait,
                         "too many wrong tokens have come from this address; send a right one, "
                         "which is let in at once");
        return;
    }
    http_reply_error(request, 401, "%s; %s",
                     has_secret ? "the server does not know this token, or no longer does"
                                : "a token is needed",
                     remedy_for(request->route));
}

static void give_pass(struct http_request *request, const struct token *shown, bool needed)
{
    const struct server *server = request->context;
    const struct token *maker = tokens_maker(&server->tokens, shown);
    request->pass = mem_alloc(sizeof(*request->pass));
    *request->pass = (struct pass){
        .credential = shown->digest,
        .browser = shown != maker,
        .name = mem_strdup(maker->name),
        .role = maker->role,
        .project = needed ? mem_strdup(maker->project) : NULL,
        .needed = needed,
    };
    request->account = request->pass->name;
    request->caller = maker->host_id;
    if (needed && maker->expires_at)
        request->longest_park = maker->expires_at - clock_wall();
}

/* Whoever has to stop a flood may hold the very token that it comes from. */
static bool is_limited_write(const struct http_request *request)
{
    const struct http_route *route = request->route;
    return request->pass->role != ROLE_AGENT && !text_equal(route->method, "GET") &&
           !text_equal(route->method, "DELETE") && route->handler != runs_cancel;
}

static void count_write(struct http_request *request)
{
    struct server *server = request->context;
    struct token *token = map_get(&server->tokens.by_name, request->pass->name);
    int64_t wait = allowance_take(&token->writes, token->name, server->max_writes, clock_steady());
    if (!wait)
        return;
    char *message = mem_printf("this token is past its limit of %" PRId64 " write%s a minute; slow "
                               "down, or raise the server's max_writes",
                               server->max_writes, text_plural(server->max_writes));
    http_reply_later(request, 429, wait, message);
    free(message);
}

static void admit(struct http_request *request)
{
    const struct server *server = request->context;
    const struct http_route *route = request->route;
    const char *secret = bearer_secret(request);
    const struct token *shown = secret ? find_secret(server, secret) : access_session(request);
    bool needed = !is_open_to_all(server, route);
    if (!shown) {
        if (needed || (secret && route->access != ACCESS_ANYONE))
            refuse_stranger(request, secret != NULL);
        return;
    }
    give_pass(request, shown, needed);
    if (!needed)
        return;

    enum role role = shown->role == ROLE_SIGN_IN ? ROLE_SIGN_IN : request->pass->role;
    if (!access_role_may(role, route)) {
        http_reply_error(request, 403, "this token is for the role '%s', which may not do that; %s",
                         role_name(role), remedy_for(route));
        return;
    }
    if (!secret && !text_equal(route->method, "GET") && access_refuse_forgery(request))
        return;
    if (is_limited_write(request))
        count_write(request);
}

/* ---- After the body ---- */

static const char *find_objection(const struct http_request *request)
{
    return request->pass && request->pass->needed && !access_credential(request) ? REVOKED : NULL;
}

void access_proceed(struct http_request *request)
{
    struct server *server = request->context;
    if (find_objection(request)) {
        http_reply_error(request, 401, REVOKED);
        return;
    }
    server->acting = request;
    request->route->handler(request);
    server->acting = NULL;
}

static void dispatch(struct http_request *request)
{
    if (request->pass && request->pass->project)
        scopes_confine(request);
    else
        access_proceed(request);
}

static void release(struct pass *pass)
{
    free(pass->name);
    free(pass->project);
    free(pass->idempotency_key);
    free(pass);
}

const struct http_guard ACCESS_GUARD = {admit, dispatch, find_objection, release};
