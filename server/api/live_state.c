#include "server/api/live_state.h"

#include <stdlib.h>

#include "common/util/text.h"

void live_state_add_admin_state(const struct admin_state *state, json_t *json)
{
    if (!state->kind)
        return;
    json_t *entry = json_pack("{s:s,s:s}", "kind", ADMIN_KIND_NAMES[state->kind], "to",
                              state->device ? "device" : "host");
    json_set_text(entry, "note", state->note);
    json_set_text(entry, "by", state->by);
    if (state->until)
        json_set_int(entry, "until", state->until);
    json_object_set_new(json, "order", entry);
}

void live_state_add_problems(const struct host *host, json_t *json)
{
    bool is_placeholder_host = host->pool && !host->node;
    if (host->inventory_digest && !is_placeholder_host)
        json_object_set_new(json, "problems", driver_problems_to_json(&host->problems));
}

static void add_health(const struct device *device, json_t *json)
{
    if (attributes_is_host(&device->attrs))
        return;
    json_t *health = json_pack("{s:s}", "state", HEALTH_STATE_NAMES[device->health]);
    json_set_text(health, "reason", device->health_reason);
    json_object_set_new(json, "health", health);
}

void live_state_add_to_device(const struct scheduler *scheduler, json_t *json)
{
    const struct device *device = scheduler_device(scheduler, json_get_int(json, "id"));
    if (!device)
        return;
    json_set_text(json, "state", device_state_name(device));
    char *reason = device_state_reason(device);
    json_set_text(json, "reason", reason);
    free(reason);
    live_state_add_admin_state(device_state_admin(device), json);
    add_health(device, json);
    if (device->host->online)
        json_object_set_new(json, "readings",
                            device_readings_to_json(&device->readings, device->sensor_problem));
    if (device->host->online && device->checking && !device->missing &&
        !device_state_admin(device)->kind)
        json_set_bool(json, "checking", true);
    if (!json_object_get(json, "attrs"))
        json_object_set_new(json, "attrs", attributes_to_json(&device->attrs));
}

json_t *live_state_describe_device(const struct scheduler *scheduler, const struct device *device)
{
    json_t *json = json_pack("{s:I}", "id", (json_int_t)device->id);
    live_state_add_to_device(scheduler, json);
    return json;
}

json_t *live_state_describe_devices(const struct scheduler *scheduler, const struct vec *devices)
{
    json_t *list = json_array();
    for (size_t i = 0; i < devices->count; i++)
        json_array_append_new(list, live_state_describe_device(scheduler, devices->items[i]));
    return list;
}

void live_state_add_to_job(const struct scheduler *scheduler, json_t *json)
{
    live_state_add_to_device(scheduler, json_object_get(json, "device"));
    if (!text_equal(json_get_text(json, "state"), WORK_STATE_NAMES[WORK_QUEUED]))
        return;
    /* The job may have left the queue since the database was read. */
    const struct job *job = scheduler_job(scheduler, json_get_int(json, "id"));
    char *reason = job && job->state == WORK_QUEUED ? wait_reason_describe(scheduler, job) : NULL;
    json_set_text(json, "reason", reason ? reason : "It is just leaving the queue.");
    free(reason);
}
