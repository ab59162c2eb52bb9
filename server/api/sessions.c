/* Signs browsers in and out. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/routes.h"

#define SESSION_LIFETIME (30 * DAY)
#define SIGN_IN_LIFETIME DAY

void sessions_create_code(struct http_request *request)
{
    struct auth *auth = api_of(request)->auth;
    struct digest code = token_table_derive(&auth->tokens, auth_credential(auth, request),
                                            ROLE_SIGN_IN, SIGN_IN_LIFETIME);
    api_reply_when_saved(request, 201, json_pack("{s:s}", "code", code.hex));
}

/* Without a Path, the cookie covers this route's directory, under any prefix that a proxy adds. */
static void set_cookie(struct http_request *request, const char *value, int64_t lifetime)
{
    const char *origin = http_header(request, "Origin");
    bool is_secure = http_is_secure(request) || (origin && text_starts_with(origin, "https://"));
    char *name = auth_cookie_name(api_of(request)->auth);
    http_add_header(request, "Set-Cookie",
                    "%s=%s; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s", name, value,
                    lifetime / SECOND, is_secure ? "; Secure" : "");
    free(name);
}

/* The permissions come from the route table, so the dashboard shows only buttons that will work. */
static json_t *describe_permissions(const struct http_request *request,
                                    const struct identity *identity)
{
    static const struct {
        const char *name;
        http_handler *handler;
    } permissions[] = {{"read", runs_list},
                       {"cancel", runs_cancel},
                       {"retry", retry_run},
                       {"order", devices_set_admin_state}};

    bool public_reads = api_of(request)->auth->public_reads;
    int roles = (identity ? (int)identity->role : 0) | (public_reads ? ROLE_READ : 0);
    json_t *allowed = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(permissions); i++) {
        const struct http_route *route = http_routes(request);
        while (route->handler != permissions[i].handler)
            route++;
        if (auth_role_allows(roles, route))
            json_array_append_new(allowed, json_string(permissions[i].name));
    }
    json_t *json = json_pack("{s:o,s:b}", "may", allowed, "public", public_reads);
    json_set_text(json, "role", identity ? role_name(identity->role) : NULL);
    json_set_text(json, "name", identity ? identity->name : NULL);
    return json;
}

void sessions_open(struct http_request *request)
{
    struct auth *auth = api_of(request)->auth;
    struct digest secret = token_table_derive(&auth->tokens, auth_credential(auth, request),
                                              ROLE_SESSION, SESSION_LIFETIME);
    const struct token *credential = auth_credential(auth, request);
    if (credential && credential->role == ROLE_SIGN_IN)
        token_table_revoke(&auth->tokens, credential);
    set_cookie(request, secret.hex, SESSION_LIFETIME);
    api_reply_when_saved(request, 201, describe_permissions(request, request->identity));
}

void sessions_show(struct http_request *request)
{
    http_reply_json(request, 200, describe_permissions(request, request->identity));
}

void sessions_close(struct http_request *request)
{
    struct auth *auth = api_of(request)->auth;
    if (!auth_check_csrf(request))
        return;
    const struct token *session = auth_session(auth, request);
    if (session)
        token_table_revoke(&auth->tokens, session);
    http_recheck_long_polls(request);
    set_cookie(request, "", 0);
    api_reply_when_saved(request, 200, describe_permissions(request, NULL));
}
