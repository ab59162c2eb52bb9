/* Creates, lists and revokes named tokens. A token's secret is shown only when it is created. */
#include <string.h>

#include "common/config/field.h"
#include "common/os/clock.h"
#include "common/protocol/device.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/routes.h"
#include "server/auth/audit.h"

#define NAME_LIMIT 64
#define GRANTED_ROLES (ROLE_ADMIN | ROLE_SUBMIT | ROLE_READ | ROLE_ENROLL)

struct token_request {
    char *name;
    char *role;
    char *project;
    int64_t lifetime;
};

static const struct field TOKEN_FIELDS[] = {
    {"name", FIELD_TEXT, offsetof(struct token_request, name)},
    {"role", FIELD_TEXT, offsetof(struct token_request, role)},
    {"project", FIELD_TEXT, offsetof(struct token_request, project)},
    {"for", FIELD_DURATION, offsetof(struct token_request, lifetime), SECOND, 3650 * DAY},
    {0},
};

static json_t *describe(const struct token *token)
{
    json_t *json = json_pack("{s:s,s:s}", "name", token->name, "role", role_name(token->role));
    json_set_text(json, "project", token->project);
    json_set_text(json, "enrolled_by", token->enrolled_by);
    json_set_text(json, "file", token_file_name(token));
    if (token->created_at)
        json_set_int(json, "created_at", token->created_at);
    if (token->expires_at)
        json_set_int(json, "expires_at", token->expires_at);
    return json;
}

/* Sessions and sign-in codes cannot be managed by name. They end with their parent token. */
static const struct token *find_named(const struct token_table *tokens, const char *name)
{
    const struct token *token = token_table_find_by_name(tokens, name);
    return token && !(token->role & DERIVED_ROLES) ? token : NULL;
}

void tokens_list(struct http_request *request)
{
    const struct token_table *tokens = &api_of(request)->auth->tokens;
    const char *role = http_query(request, "role"), *project = http_query(request, "project");
    if (role && !(role_from_name(role) & (GRANTED_ROLES | ROLE_AGENT))) {
        http_reply_error(request, 400,
                         "'%.40s' is no role; give admin, submit, read, enrol or agent", role);
        return;
    }
    struct strings names = {0};
    struct map_cursor cursor = {0};
    for (const struct token *token; (token = map_next(&tokens->by_name, &cursor));)
        strings_add(&names, token->name);
    strings_sort(&names);
    json_t *list = json_array();
    for (size_t i = 0; i < names.count; i++) {
        const struct token *token = find_named(tokens, names.items[i]);
        if (token && (!role || token->role == role_from_name(role)) &&
            (!project || text_equal(token->project, project)))
            json_array_append_new(list, describe(token));
    }
    strings_free(&names);
    api_reply_when_saved(request, 200, json_pack("{s:o}", "tokens", list));
}

/* The colon is reserved for names that the server generates, such as agent:HOST. */
static bool check_name(const struct token_table *tokens, const char *name, struct error *error)
{
    static const char allowed[] =
        "._-@0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    if (!name || strchr("._-@", *name) || name[strspn(name, allowed)] || strlen(name) > NAME_LIMIT)
        return error_set(error, ERROR_INVALID,
                         "a token needs a name; use up to %d letters, digits and . _ - @, with a "
                         "letter or digit first",
                         NAME_LIMIT);
    return !find_named(tokens, name) ||
           error_set(error, ERROR_CONFLICT,
                     "there is a token named '%s' already; revoke it, or choose another name",
                     name);
}

static bool check_role(const struct token_request *wanted, struct error *error)
{
    enum role role = role_from_name(wanted->role);
    if (!(role & GRANTED_ROLES))
        return error_set(error, ERROR_INVALID,
                         "a token needs a role; give admin, submit, read or enrol%s",
                         role == ROLE_AGENT ? ", which an agent exchanges for its own" : "");
    if (role == ROLE_SUBMIT && !wanted->project)
        return error_set(error, ERROR_INVALID, "a submit token is for one project; name it");
    if (role != ROLE_SUBMIT && wanted->project)
        return error_set(error, ERROR_INVALID,
                         "only a submit token is restricted to a project; leave the project out");
    return !wanted->project || name_check("project", wanted->project, error);
}

static void create_token(struct http_request *request, const struct token_request *wanted)
{
    struct token_table *tokens = &api_of(request)->auth->tokens;
    struct digest secret = token_table_issue(
        tokens,
        &(struct token){.name = wanted->name,
                        .role = role_from_name(wanted->role),
                        .project = wanted->project,
                        .expires_at = wanted->lifetime ? clock_wall() + wanted->lifetime : 0});
    audit_record(service_of(request)->store, request, wanted->project, "made the %s token %s",
                 wanted->role, wanted->name);
    json_t *json = describe(map_get(&tokens->by_name, wanted->name));
    json_set_text(json, "token", secret.hex);
    api_reply_when_saved(request, 201, json);
}

void tokens_create(struct http_request *request)
{
    struct token_request wanted = {0};
    struct error error;
    json_t *body = params_body(request);
    if (!body)
        return;
    if (fields_read(TOKEN_FIELDS, &(struct document){0}, body, &wanted, &error) &&
        check_name(&api_of(request)->auth->tokens, wanted.name, &error) &&
        check_role(&wanted, &error))
        create_token(request, &wanted);
    else
        http_reply_from_error(request, &error);
    fields_free(TOKEN_FIELDS, &wanted);
    json_decref(body);
}

/* The host may be between polls, and must get no more work. Its jobs move when its lease ends. */
static void disconnect_host(struct service *service, int64_t id)
{
    struct host *host = scheduler_host(service->scheduler, id);
    if (host)
        scheduler_disconnect(service->scheduler, host, service_now());
}

/* An enrollment token that is newer than the agent's token only reuses the original's name. */
static bool may_enroll_again(const struct token_table *tokens, const struct token *agent)
{
    const struct token *enroller = find_named(tokens, agent->enrolled_by);
    return enroller && enroller->created_at <= agent->created_at;
}

void tokens_delete(struct http_request *request)
{
    struct token_table *tokens = &api_of(request)->auth->tokens;
    const struct token *token = find_named(tokens, request->path_param);
    /* The message does not quote the name, since the user may have given the secret by mistake. */
    if (!token) {
        http_reply_error(request, 404, "no token has that name; see 'ci-farm token list'");
        return;
    }
    json_t *json = describe(token);
    struct error error;
    if (token->enrolled_by)
        json_set_bool(json, "may_enrol_again", may_enroll_again(tokens, token));
    if (!token_file_name(token)) {
        disconnect_host(service_of(request), token->host_id);
        token_table_revoke(tokens, token);
    } else if (!token_table_rotate_file(tokens, token, &error)) {
        json_decref(json);
        http_reply_from_error(request, &error);
        return;
    }
    audit_record(service_of(request)->store, request, json_get_text(json, "project"),
                 "revoked the %s token %s", json_get_text(json, "role"), request->path_param);
    http_recheck_long_polls(
        request); /* first, or applying the effects could answer the token's poll */
    service_apply_effects(service_of(request));
    api_reply_when_saved(request, 200, json);
}
