#include "server/auth/auth.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/os/clock.h"
#include "common/util/text.h"

#define PAGE_HEADER "CI-Farm-Page"

static const char *bearer_secret(const struct http_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = http_header(request, "Authorization");
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return NULL;
    header += strlen(scheme);
    return header + strspn(header, " ");
}

/* Cookies ignore the port, so two servers on one machine need different cookie names. */
char *auth_cookie_name(const struct auth *auth)
{
    const struct token *admin = map_get(&auth->tokens.by_name, role_name(ROLE_ADMIN));
    return mem_printf("ci_farm_%.8s", admin->digest.hex);
}

static const struct token *find_secret(const struct auth *auth, const char *secret)
{
    struct digest digest = digest_of(secret, strlen(secret));
    return token_table_find(&auth->tokens, &digest);
}

const struct token *auth_session(const struct auth *auth, const struct http_request *request)
{
    char *name = auth_cookie_name(auth);
    const char *cookie = http_cookie(request, name);
    free(name);
    const struct token *session = cookie ? find_secret(auth, cookie) : NULL;
    return session && session->role == ROLE_SESSION ? session : NULL;
}

const struct token *auth_credential(const struct auth *auth, const struct http_request *request)
{
    return request->identity ? token_table_find(&auth->tokens, &request->identity->credential)
                             : NULL;
}

/*
 * SameSite still sends a cookie from another port or a sibling host. But a page there cannot add a
 * custom header without a CORS preflight, which this server never allows. Unlike comparing Origin
 * with Host, this works however a proxy rewrites names and paths.
 */
bool auth_check_csrf(struct http_request *request)
{
    const char *site = http_header(request, "Sec-Fetch-Site");
    if (http_header(request, PAGE_HEADER) && (!site || text_equal(site, "same-origin")))
        return true;
    http_reply_error(request, 403,
                     "a cookie makes changes only from the dashboard, which sends the "
                     "header " PAGE_HEADER "; let it through any proxy, or send a token");
    return false;
}

bool auth_role_allows(int roles, const struct http_route *route)
{
    return route->roles_and_scope & roles;
}

static bool is_public(const struct auth *auth, const struct http_route *route)
{
    return route->roles_and_scope == ACCESS_ANYONE ||
           (auth->public_reads && text_equal(route->method, "GET") &&
            auth_role_allows(ROLE_READ, route));
}

static const char *remedy_for(const struct http_route *route)
{
    if (auth_role_allows(ROLE_ENROLL, route))
        return "use enroll.token from the server's data directory, or another enrollment token";
    if (auth_role_allows(ROLE_AGENT, route))
        return "an agent gets its own by enrolling";
    return "use admin.token from the server's data directory, or one from 'ci-farm token create'";
}

static void refuse_unauthenticated(struct auth *auth, struct http_request *request, bool has_secret)
{
    int64_t wait = has_secret
                       ? login_throttle_record(&auth->throttle, http_peer_address(request).text,
                                               clock_monotonic())
                       : 0;
    http_add_header(request, "WWW-Authenticate", "Bearer");
    if (wait) {
        http_reply_retry_after(
            request, 429, wait,
            "too many wrong tokens have come from this address; send a valid one, "
            "which is accepted immediately");
        return;
    }
    http_reply_error(request, 401, "%s; %s",
                     has_secret ? "the server does not know this token, or no longer does"
                                : "a token is needed",
                     remedy_for(request->route));
}

static void set_identity(const struct auth *auth, struct http_request *request,
                         const struct token *credential, bool token_required)
{
    const struct token *parent = token_table_parent(&auth->tokens, credential);
    request->identity = mem_alloc(sizeof(*request->identity));
    *request->identity = (struct identity){
        .credential = credential->digest,
        .is_derived = credential != parent,
        .name = mem_strdup(parent->name),
        .role = parent->role,
        .project = token_required ? mem_strdup(parent->project) : NULL,
        .host_id = parent->host_id,
        .token_required = token_required,
    };
    request->client_name = request->identity->name;
    if (token_required && parent->expires_at)
        request->max_poll_timeout = parent->expires_at - clock_wall();
}

/* Deleting and cancelling are exempt, so a token that is over its limit can still stop its runs. */
static bool is_limited_write(const struct http_request *request)
{
    const struct http_route *route = request->route;
    return request->identity->role != ROLE_AGENT && !text_equal(route->method, "GET") &&
           !text_equal(route->method, "DELETE") && !route->no_rate_limit;
}

static void apply_rate_limit(struct auth *auth, struct http_request *request)
{
    struct token *token = map_get(&auth->tokens.by_name, request->identity->name);
    int64_t wait =
        rate_limit_take(&token->writes, token->name, auth->max_writes, clock_monotonic());
    if (!wait)
        return;
    char *message = mem_printf("this token is past its limit of %" PRId64 " write%s a minute; slow "
                               "down, or raise the server's max_writes",
                               auth->max_writes, text_plural(auth->max_writes));
    http_reply_retry_after(request, 429, wait, message);
    free(message);
}

void auth_check_request(struct auth *auth, struct http_request *request)
{
    const struct http_route *route = request->route;
    const char *secret = bearer_secret(request);
    const struct token *credential =
        secret ? find_secret(auth, secret) : auth_session(auth, request);
    bool token_required = !is_public(auth, route);
    if (!credential) {
        if (token_required || (secret && route->roles_and_scope != ACCESS_ANYONE))
            refuse_unauthenticated(auth, request, secret != NULL);
        return;
    }
    set_identity(auth, request, credential, token_required);
    if (!token_required)
        return;

    enum role role = credential->role == ROLE_SIGN_IN ? ROLE_SIGN_IN : request->identity->role;
    if (!auth_role_allows(role, route)) {
        http_reply_error(request, 403, "this token is for the role '%s', which may not do that; %s",
                         role_name(role), remedy_for(route));
        return;
    }
    if (!secret && !text_equal(route->method, "GET") && !auth_check_csrf(request))
        return;
    if (is_limited_write(request))
        apply_rate_limit(auth, request);
}

const char *auth_recheck(const struct auth *auth, const struct http_request *request)
{
    if (!request->identity || !request->identity->token_required || auth_credential(auth, request))
        return NULL;
    return "this token was revoked, or expired, while the request was under way; get another";
}

void auth_free_identity(struct identity *identity)
{
    free(identity->name);
    free(identity->project);
    free(identity);
}
