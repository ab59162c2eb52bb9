/* Named tokens: making, listing and revoking them. A secret is shown once, when it is made. */
#include <stdlib.h>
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

struct wish {
    char *name;
    char *role;
    char *project;
    int64_t lifetime;
};

static const struct field WISH_FIELDS[] = {
    {"name", FIELD_TEXT, offsetof(struct wish, name)},
    {"role", FIELD_TEXT, offsetof(struct wish, role)},
    {"project", FIELD_TEXT, offsetof(struct wish, project)},
    {"for", FIELD_DURATION, offsetof(struct wish, lifetime), SECOND, 3650 * DAY},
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

/* Sessions and sign-in codes are not managed by name; they end with their maker. */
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
    service_reply_when_saved(service_of(request), request, 200, json_pack("{s:o}", "tokens", list));
}

/* A colon is kept for the names that the server gives, such as agent:HOST. */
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

static bool check_role(const struct wish *wish, struct error *error)
{
    enum role role = role_from_name(wish->role);
    if (!(role & GRANTED_ROLES))
        return error_set(error, ERROR_INVALID,
                         "a token needs a role; give admin, submit, read or enrol%s",
                         role == ROLE_AGENT ? ", which an agent trades for its own" : "");
    if (role == ROLE_SUBMIT && !wish->project)
        return error_set(error, ERROR_INVALID, "a submit token is for one project; name it");
    if (role != ROLE_SUBMIT && wish->project)
        return error_set(error, ERROR_INVALID,
                         "only a submit token is kept to a project; leave the project out");
    return !wish->project || name_check("project", wish->project, error);
}

static void grant(struct http_request *request, const struct wish *wish)
{
    struct token_table *tokens = &api_of(request)->auth->tokens;
    struct digest secret = token_table_issue(
        tokens, &(struct token){.name = wish->name,
                                .role = role_from_name(wish->role),
                                .project = wish->project,
                                .expires_at = wish->lifetime ? clock_wall() + wish->lifetime : 0});
    audit_record(service_of(request)->store, request, wish->project, "made the %s token %s",
                 wish->role, wish->name);
    json_t *json = describe(map_get(&tokens->by_name, wish->name));
    json_set_text(json, "token", secret.hex);
    service_reply_when_saved(service_of(request), request, 201, json);
}

void tokens_create(struct http_request *request)
{
    struct wish wish = {0};
    struct error error;
    json_t *body = params_body(request);
    if (!body)
        return;
    if (fields_read(WISH_FIELDS, &(struct document){0}, body, &wish, &error) &&
        check_name(&api_of(request)->auth->tokens, wish.name, &error) && check_role(&wish, &error))
        grant(request, &wish);
    else
        http_reply_failure(request, &error);
    fields_free(WISH_FIELDS, &wish);
    json_decref(body);
}

/* It may be between two polls, and must get no more work. What it has moves when its lease ends. */
static void disconnect_host(struct service *service, int64_t id)
{
    struct host *host = scheduler_host(service->scheduler, id);
    if (host)
        scheduler_disconnect(service->scheduler, host, service_now());
}

/* An enrolment token that is younger than the agent's has only the name of the one that it used. */
static bool may_enrol_again(const struct token_table *tokens, const struct token *agent)
{
    const struct token *enroller = find_named(tokens, agent->enrolled_by);
    return enroller && enroller->created_at <= agent->created_at;
}

void tokens_delete(struct http_request *request)
{
    struct token_table *tokens = &api_of(request)->auth->tokens;
    const struct token *token = find_named(tokens, request->argument);
    /* The name is not quoted: a likely mistake is to give the secret. */
    if (!token) {
        http_reply_error(request, 404, "no token has that name; see 'ci-farm token list'");
        return;
    }
    json_t *json = describe(token);
    struct error error;
    if (token->enrolled_by)
        json_set_bool(json, "may_enrol_again", may_enrol_again(tokens, token));
    if (!token_file_name(token)) {
        disconnect_host(service_of(request), token->host_id);
        token_table_revoke(tokens, token);
    } else if (!token_table_rotate_file(tokens, token, &error)) {
        json_decref(json);
        http_reply_failure(request, &error);
        return;
    }
    audit_record(service_of(request)->store, request, json_get_text(json, "project"),
                 "revoked the %s token %s", json_get_text(json, "role"), request->argument);
    http_recheck_parked(request); /* first, or settling could answer a poll of the token's */
    service_apply_effects(service_of(request));
    service_reply_when_saved(service_of(request), request, 200, json);
}
