/* Signing browsers in and out. */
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
    service_reply_when_saved(service_of(request), request, 201,
                             json_pack("{s:s}", "code", code.hex));
}

/* With no Path, the cookie covers this route's folder, under whatever prefix a proxy adds. */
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

/* What the dashboard offers is read off the routes, so it shows no button that cannot work. */
static json_t *describe_rights(const struct http_request *request, const struct identity *identity)
{
    static const struct {
        const char *name;
        http_handler *handler;
    } rights[] = {{"read", runs_list},
                  {"cancel", runs_cancel},
                  {"retry", retry_run},
                  {"order", devices_set_admin_state}};

    bool public_reads = api_of(request)->auth->public_reads;
    int roles = (identity ? (int)identity->role : 0) | (public_reads ? ROLE_READ : 0);
    json_t *may = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
        const struct http_route *route = http_routes(request);
        while (route->handler != rights[i].handler)
            route++;
        if (auth_role_allows(roles, route))
            json_array_append_new(may, json_string(rights[i].name));
    }
    json_t *json = json_pack("{s:o,s:b}", "may", may, "public", public_reads);
    json_set_text(json, "role", identity ? role_name(identity->role) : NULL);
    json_set_text(json, "name", identity ? identity->name : NULL);
    return json;
}

void sessions_open(struct http_request *request)
{
    struct auth *auth = api_of(request)->auth;
    struct digest secret = token_table_derive(&auth->tokens, auth_credential(auth, request),
                                              ROLE_SESSION, SESSION_LIFETIME);
    const struct token *shown = auth_credential(auth, request);
    if (shown && shown->role == ROLE_SIGN_IN)
        token_table_revoke(&auth->tokens, shown);
    set_cookie(request, secret.hex, SESSION_LIFETIME);
    service_reply_when_saved(service_of(request), request, 201,
                             describe_rights(request, request->identity));
}

void sessions_show(struct http_request *request)
{
    http_reply_json(request, 200, describe_rights(request, request->identity));
}

void sessions_close(struct http_request *request)
{
    struct auth *auth = api_of(request)->auth;
    if (!auth_check_csrf(request))
        return;
    const struct token *session = auth_session(auth, request);
    if (session)
        token_table_revoke(&auth->tokens, session);
    http_recheck_parked(request);
    set_cookie(request, "", 0);
    service_reply_when_saved(service_of(request), request, 200, describe_rights(request, NULL));
}
