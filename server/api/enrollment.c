/*
 * POST /agent/enrol: an agent exchanges an enrollment token for its host's own token.
 *
 * Enrolling under an existing name takes over that host, which a machine needs if it has lost its
 * data directory. This is allowed only with the token that first enrolled the host, and is recorded
 * in the audit log.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "common/os/log.h"
#include "common/protocol/device.h"
#include "common/util/text.h"
#include "server/api/routes.h"
#include "server/auth/audit.h"
#include "server/slurm/slurm.h"

#define AGENT_TOKEN_NAME "agent:%s"

/* current is the host's existing token, or NULL. */
static bool check_may_enroll(const struct api *api, const char *enroller, const char *name,
                             const struct token *current, struct error *error)
{
    if (current && current->enrolled_by && !text_equal(current->enrolled_by, enroller))
        return error_set(error, ERROR_CONFLICT,
                         "the host '%s' was enrolled with another token; give this agent another "
                         "--name, or run 'ci-farm token revoke %s'",
                         name, current->name);
    int64_t limit = api->service->quota.limits.hosts;
    if (!current && json_get_int(api->auth->tokens.hosts_enrolled, enroller) >= limit)
        return error_set(error, ERROR_REFUSED,
                         "this token has enrolled %" PRId64 " hosts, which is its limit; revoke "
                         "the tokens of those that are gone, or raise the server's max_hosts",
                         limit);
    return true;
}

static void record_enrollment(struct http_request *request, const char *name, bool is_known,
                              bool has_token)
{
    char *detail = mem_printf(has_token  ? "took over the host %s, whose agent was offline"
                              : is_known ? "enrolled the host %s again, after it was revoked"
                                         : "enrolled the host %s",
                              name);
    audit_record(service_of(request)->store, request, NULL, "%s", detail);
    (is_known ? log_warning : log_info)("%s", detail);
    free(detail);
}

/* Returns the enrolled host, or NULL on failure. */
static const struct host *enroll_host(struct http_request *request, const char *name,
                                      struct error *error)
{
    const struct api *api = api_of(request);
    const char *enroller = request->identity->name;
    if (!name_check("host", name, error))
        return NULL;
    struct allocation *allocation = slurm_allocation_of(api->slurm, enroller);
    if (allocation) {
        /* An elastic pool's agent sends its node's name, and the autoscaler picks the host. */
        const struct host *host =
            autoscaler_enroll(&api->slurm->autoscaler, allocation, name, error);
        if (host)
            record_enrollment(request, host->name, false, false);
        return host;
    }
    char *token_name = mem_printf(AGENT_TOKEN_NAME, name);
    const struct token *current = token_table_find_by_name(&api->auth->tokens, token_name);
    free(token_name);
    if (!check_may_enroll(api, enroller, name, current, error))
        return NULL;
    bool is_known = map_get(&scheduler_of(request)->hosts_by_name, name) != NULL;
    const struct host *host = scheduler_enroll(scheduler_of(request), name, error);
    if (host)
        record_enrollment(request, name, is_known, current != NULL);
    return host;
}

void enrollment_create(struct http_request *request)
{
    struct error error;
    json_t *body = params_body(request);
    if (!body)
        return;
    const struct host *host = enroll_host(request, json_get_text(body, "name"), &error);
    if (host) {
        struct token fields = {.name = mem_printf(AGENT_TOKEN_NAME, host->name),
                               .role = ROLE_AGENT,
                               .host_id = host->id,
                               .enrolled_by = request->identity->name};
        /* This is the plaintext token. The table keeps only its hash. */
        struct digest secret = token_table_issue(&api_of(request)->auth->tokens, &fields);
        free(fields.name);
        service_apply_effects(service_of(request));
        api_reply_when_saved(request, 201, json_pack("{s:s}", "token", secret.hex));
    } else {
        http_reply_from_error(request, &error);
    }
    json_decref(body);
}
