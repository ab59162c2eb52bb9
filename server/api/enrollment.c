/*
 * An agent trades an enrolment token for its host's own. Enrolling under a known name takes that
 * host over, which a machine that has lost its data folder needs; so it is allowed, on the record,
 * but only with the enrolment token that brought the host in.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "common/os/log.h"
#include "common/protocol/device.h"
#include "common/util/text.h"
#include "server/api/routes.h"
#include "server/auth/audit.h"
#include "server/slurm/slurm.h"

/* holder is the token that the host has now, or NULL. */
static bool check_may_enroll(const struct api *api, const char *enroller, const char *name,
                             const struct token *holder, struct error *error)
{
    if (holder && holder->enrolled_by && !text_equal(holder->enrolled_by, enroller))
        return error_set(error, ERROR_CONFLICT,
                         "the host '%s' was enrolled with another token; give this agent another "
                         "--name, or run 'ci-farm token revoke %s'",
                         name, holder->name);
    int64_t limit = api->service->quota.limits.hosts;
    if (!holder && json_get_int(api->auth->tokens.hosts_enrolled, enroller) >= limit)
        return error_set(error, ERROR_REFUSED,
                         "this token has enrolled %" PRId64 " hosts, which is its limit; revoke "
                         "the tokens of those that are gone, or raise the server's max_hosts",
                         limit);
    return true;
}

static void record(struct http_request *request, const char *name, bool is_known, bool is_held)
{
    char *detail = mem_printf(is_held    ? "took over the host %s, whose agent was offline"
                              : is_known ? "enrolled the host %s again, after it was revoked"
                                         : "enrolled the host %s",
                              name);
    audit_record(service_of(request)->store, request, NULL, "%s", detail);
    (is_known ? log_warning : log_info)("%s", detail);
    free(detail);
}

/* name is that of its node, and the server chooses its host. */
static bool enrol_guest(struct http_request *request, struct allocation *allocation,
                        const char *name, struct digest *secret, struct error *error)
{
    const struct host *host =
        autoscaler_enroll(&api_of(request)->slurm->autoscaler, allocation, name, error);
    if (!host)
        return false;
    struct token draft = {.name = mem_printf("agent:%s", host->name),
                          .role = ROLE_AGENT,
                          .host_id = host->id,
                          .enrolled_by = request->identity->name};
    record(request, host->name, false, false);
    *secret = token_table_issue(&api_of(request)->auth->tokens, &draft);
    free(draft.name);
    return true;
}

static bool enrol(struct http_request *request, const char *name, struct digest *secret,
                  struct error *error)
{
    struct service *service = service_of(request);
    if (!name_check("host", name, error))
        return false;
    struct allocation *allocation =
        slurm_allocation_of(api_of(request)->slurm, request->identity->name);
    if (allocation)
        return enrol_guest(request, allocation, name, secret, error);
    struct token draft = {.name = mem_printf("agent:%s", name),
                          .role = ROLE_AGENT,
                          .enrolled_by = request->identity->name};
    const struct token *holder =
        token_table_find_by_name(&api_of(request)->auth->tokens, draft.name);
    bool is_known = map_get(&service->scheduler->hosts_by_name, name) != NULL;
    const struct host *host =
        check_may_enroll(api_of(request), draft.enrolled_by, name, holder, error)
            ? scheduler_enroll(service->scheduler, name, error)
            : NULL;
    if (host) {
        record(request, name, is_known, holder != NULL);
        draft.host_id = host->id;
        *secret = token_table_issue(&api_of(request)->auth->tokens, &draft);
    }
    free(draft.name);
    return host != NULL;
}

void enrollment_create(struct http_request *request)
{
    struct digest secret;
    struct error error;
    json_t *body = params_body(request);
    if (!body)
        return;
    if (enrol(request, json_get_text(body, "name"), &secret, &error)) {
        service_apply_effects(service_of(request));
        service_reply_when_saved(service_of(request), request, 201,
                                 json_pack("{s:s}", "token", secret.hex));
    } else {
        http_reply_failure(request, &error);
    }
    json_decref(body);
}
