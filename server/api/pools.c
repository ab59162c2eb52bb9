/* GET /pools: each Slurm pool's allocations and latest error. */
#include "server/api/routes.h"
#include "server/slurm/slurm.h"

static json_t *describe_allocation(const struct allocation *allocation)
{
    json_t *json = json_object();
    if (allocation->job_id)
        json_set_int(json, "slurm_job", allocation->job_id);
    json_set_text(json, "state", allocation->state);
    json_set_text(json, "reason", allocation->reason);
    if (allocation->host) {
        json_set_text(json, "host", allocation->host->name);
        json_set_bool(json, "online", allocation->host->online);
        json_set_int(json, "attempts", (int64_t)allocation->host->attempts.count);
    }
    return json;
}

static const char *state_of(const struct autoscaler *autoscaler, const struct pool_scaler *scaler,
                            struct instant now)
{
    if (device_state_admin(placeholder_of_pool(scaler->pool))->kind)
        return "closed";
    if (autoscaler->listing_failed || now.steady < scaler->retry_at)
        return "failing";
    return scaler->allocations.count ? "active" : "idle";
}

static json_t *describe_pool(const struct autoscaler *autoscaler, const struct pool_scaler *scaler)
{
    struct instant now = service_now();
    json_t *allocations = json_array();
    for (size_t i = 0; i < scaler->allocations.count; i++)
        json_array_append_new(allocations, describe_allocation(scaler->allocations.items[i]));
    json_t *json = json_pack("{s:s,s:s,s:o}", "name", scaler->pool->name, "state",
                             state_of(autoscaler, scaler, now), "allocations", allocations);
    json_set_int(json, "device", placeholder_of_pool(scaler->pool)->id);
    json_set_int(json, "max", scaler->cap);
    json_set_int(json, "wanted", scaler->wanted);
    json_set_int(json, "failures", scaler->failures);
    if (now.steady < scaler->retry_at)
        json_set_int(json, "retry_at", now.wall + scaler->retry_at - now.steady);
    if (scaler->error)
        json_object_set_new(json, "last_error",
                            json_pack("{s:o,s:I}", "message", json_text(scaler->error), "at",
                                      (json_int_t)scaler->error_at));
    return json;
}

void pools_list(struct http_request *request)
{
    const struct autoscaler *autoscaler = &api_of(request)->slurm->autoscaler;
    json_t *pools = json_array();
    for (size_t i = 0; i < autoscaler->scalers.count; i++)
        json_array_append_new(pools, describe_pool(autoscaler, autoscaler->scalers.items[i]));
    api_reply_when_saved(request, 200, json_pack("{s:o}", "pools", pools));
}
