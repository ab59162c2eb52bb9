/* Signing browsers in and out. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/routes.h"
#include "server/auth/access.h"

#define SESSION_LIFETIME (30 * DAY)
#define SIGN_IN_LIFETIME DAY

void sessions_make_code(struct http_request *request)
{
    struct server *server = request->context;
    struct digest code =
        tokens_derive(&server->tokens, access_credential(request), ROLE_SIGN_IN, SIGN_IN_LIFETIME);
    server_reply_when_saved(request, 201, json_pack("{s:s}", "code", code.hex));
}

/* With no Path, the cookie covers this route's folder, under whatever prefix a proxy adds. */
static void set_cookie(struct http_request *request, const char *value, int64_t lifetime)
{
    const char *origin = http_header(request, "Origin");
    bool is_secure = http_is_secure(request) || (origin && text_starts_with(origin, "https://"));
    char *name = access_cookie_name(request->context);
    http_add_header(request, "Set-Cookie",
                    "%s=%s; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s", name, value,
                    lifetime / SECOND, is_secure ? "; Secure" : "");
    free(name);
}

/* What the dashboard offers is read off the routes, so it shows no button that cannot work. */
static json_t *describe_rights(const struct server *server, const struct pass *pass)
{
    static const struct {
        const char *name;
        http_handler *handler;
    } rights[] = {{"read", runs_list},
                  {"cancel", runs_cancel},
                  {"retry", runs_retry},
                  {"order", fleet_order_device}};

    int roles = (pass ? (int)pass->role : 0) | (server->public_reads ? ROLE_READ : 0);
    json_t *may = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
        const struct http_route *route = ROUTES;
        while (route->handler != rights[i].handler)
            route++;
        if (access_role_may(roles, route))
            json_array_append_new(may, json_string(rights[i].name));
    }
    json_t *json = json_pack("{s:o,s:b}", "may", may, "public", server->public_reads);
    json_set_text(json, "role", pass ? role_name(pass->role) : NULL);
    json_set_text(json, "name", pass ? pass->name : NULL);
    return json;
}

void sessions_open(struct http_request *request)
{
    struct server *server = request->context;
    struct digest secret =
        tokens_derive(&server->tokens, access_credential(request), ROLE_SESSION, SESSION_LIFETIME);
    const struct token *shown = access_credential(request);
    if (shown && shown->role == ROLE_SIGN_IN)
        tokens_revoke(&server->tokens, shown);
    set_cookie(request, secret.hex, SESSION_LIFETIME);
    server_reply_when_saved(request, 201, describe_rights(server, request->pass));
}

void sessions_show(struct http_request *request)
{
    http_reply_json(request, 200, describe_rights(request->context, request->pass));
}

void sessions_close(struct http_request *request)
{
    struct server *server = request->context;
    if (access_refuse_forgery(request))
        return;
    const struct token *session = access_session(request);
    if (session)
        tokens_revoke(&server->tokens, session);
    http_review_parked(request);
    set_cookie(request, "", 0);
    server_reply_when_saved(request, 200, describe_rights(server, NULL));
}
