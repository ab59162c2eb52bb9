#include "server/scheduler/queue/fleet.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/queue/queue_index.h"

void fleet_add_host(struct scheduler *scheduler, struct host *host)
{
    vec_push(&scheduler->hosts, host);
    assert(scheduler_host(scheduler, host->id) == host);
    host->order.host = host;
    map_put(&scheduler->hosts_by_name, host->name, host);
}

void fleet_add_device(struct scheduler *scheduler, struct device *device)
{
    vec_push(&scheduler->devices, device);
    assert(scheduler_device(scheduler, device->id) == device);
    device->order.host = device->host;
    device->order.device = device;
    vec_push(&device->host->devices, device);
}

/* The device before it is most often its twin on the same host. */
void fleet_share_values(const struct scheduler *scheduler, const struct device *device)
{
    const struct device *neighbour = scheduler_device(scheduler, device->id - 1);
    for (void *at = json_object_iter(device->attrs); neighbour && at;
         at = json_object_iter_next(device->attrs, at)) {
        json_t *value = json_object_get(neighbour->attrs, json_object_iter_key(at));
        if (json_equal(value, json_object_iter_value(at)))
            json_object_iter_set(device->attrs, at, value);
    }
}

struct host *scheduler_enroll(struct scheduler *scheduler, const char *name, struct error *error)
{
    if (!name_check("host", name, error))
        return NULL;
    struct host *host = map_get(&scheduler->hosts_by_name, name);
    if (host && host->pool) {
        error_set(error, ERROR_CONFLICT,
                  "the name '%s' belongs to a Slurm pool; give this agent another --name", name);
        return NULL;
    }
    if (host && host->online) {
        error_set(error, ERROR_CONFLICT,
                  "an agent named '%s' is connected already; give this one another --name", name);
        return NULL;
    }
    if (!host) {
        host = mem_alloc(sizeof(*host));
        host->id = (int64_t)scheduler->hosts.count + 1;
        host->name = mem_strdup(name);
        fleet_add_host(scheduler, host);
        changed_host(scheduler, host);
    }
    return host;
}

struct device *fleet_find_device(const struct host *host, const char *key)
{
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *device = host->devices.items[i];
        if (text_equal(device->key, key))
            return device;
    }
    return NULL;
}

/* ---- Availability ---- */

static bool runs_a_device_job(const struct host *host)
{
    for (size_t i = 0; i < host->devices.count; i++) {
        const struct device *device = host->devices.items[i];
        if (device->busy + device->strays && !device_is_host(device->attrs))
            return true;
    }
    return false;
}

bool fleet_device_counts(const struct device *device)
{
    return device->slots && device_state_admin(device)->kind != ADMIN_RETIRE &&
           !(device->missing && device->host->node);
}

bool fleet_device_is_working(const struct device *device)
{
    return device->host->online && !device->missing && device->health == HEALTH_OK &&
           !device_state_admin(device)->kind && !device->host->term.finishing;
}

bool fleet_device_is_ready(const struct device *device)
{
    const struct host *host = device->host;
    if (!fleet_device_is_working(device) || device->checking ||
        device->busy + device->strays >= device->slots)
        return false;
    return !host->serial || device_is_host(device->attrs) || !runs_a_device_job(host);
}

bool fleet_device_is_free(const struct device *device)
{
    return !device->reserved_for && fleet_device_is_ready(device);
}

const char *device_state_name(const struct device *device)
{
    enum admin_kind order = device_state_admin(device)->kind;
    bool in_use = device->busy + device->strays;
    if (order == ADMIN_RETIRE || (placeholder_is_device(device) && !device->slots))
        return "retired";
    if (device->missing)
        return device->host->node ? "offline" : "missing";
    if (!device->host->online)
        return "offline";
    if (order == ADMIN_QUARANTINE || (!order && device->health == HEALTH_QUARANTINED))
        return "quarantined";
    if (order == ADMIN_DRAIN || (order == ADMIN_HOLD && in_use) || device->host->term.finishing)
        return "draining";
    if (order == ADMIN_HOLD || device->health == HEALTH_UNAVAILABLE)
        return "held";
    return in_use || device->checking ? "busy" : "idle";
}

/* An order hides no sickness. */
static char *explain_order(const struct device *device, const struct admin_state *order)
{
    struct buffer text = {0};
    if (order->note && *order->note)
        buffer_add(&text, order->note);
    else
        buffer_printf(&text, "An operator gave the order to %s it.", ADMIN_KIND_NAMES[order->kind]);
    if (device->health != HEALTH_OK && device->health_reason)
        buffer_printf(&text, "%s %s%s", strchr(".!?", text.data[text.length - 1]) ? "" : ".",
                      device->health == HEALTH_QUARANTINED ? "It is also fenced. " : "",
                      device->health_reason);
    return buffer_take(&text);
}

char *device_state_reason(const struct device *device)
{
    const struct admin_state *order = device_state_admin(device);
    if (order->kind)
        return explain_order(device, order);
    if (placeholder_is_device(device))
        return mem_printf(device->slots ? "It stands for the Slurm pool %s, whose agents start "
                                          "when jobs wait."
                                        : "The server no longer has the Slurm pool %s.",
                          device->host->pool->name);
    if (device->health != HEALTH_OK)
        return mem_strdup(device->health_reason);
    if (device->missing && device->host->node)
        return mem_strdup("None of the farm's Slurm allocations has it now.");
    if (device->host->online && device->host->term.finishing)
        return mem_strdup("Its agent finishes its jobs, and then stops.");
    if (device->reserved_for)
        return mem_printf("It is kept for job %" PRId64 ", which needs several devices.",
                          device->reserved_for->id);
    return device->missing ? mem_strdup("Its host's drivers no longer list it.") : NULL;
}

void fleet_await_health(struct scheduler *scheduler, struct device *device)
{
    device->checking = true;
    fleet_refresh_device(scheduler, device);
    changed_desired_state(scheduler, device->host);
}

void fleet_refresh_device(struct scheduler *scheduler, struct device *device)
{
    if (device->host->serial)
        fleet_refresh_host(scheduler, device->host);
    else
        pools_set_free(scheduler, device, fleet_device_is_free(device));
}

void fleet_refresh_host(struct scheduler *scheduler, struct host *host)
{
    for (size_t i = 0; i < host->devices.count; i++)
        pools_set_free(scheduler, host->devices.items[i], fleet_device_is_free(host->devices.items[i]));
}

/* ---- Leases ---- */

static void go_offline(struct scheduler *scheduler, struct host *host)
{
    host->online = false;
    fleet_refresh_host(scheduler, host);
}

void scheduler_disconnect(struct scheduler *scheduler, struct host *host, struct instant now)
{
    go_offline(scheduler, host);
    attempts_dispatch(scheduler, now); /* a job that waited for this host may now take another */
}

void fleet_renew_lease(struct scheduler *scheduler, struct host *host, struct instant now)
{
    heap_remove(&scheduler->leases, &host->lease);
    host->lease.key = now.steady + scheduler->lease;
    host->lease.tie = host->id;
    heap_insert(&scheduler->leases, &host->lease);
}

void fleet_expire_lease(struct scheduler *scheduler, struct host *host, struct instant now)
{
    heap_remove(&scheduler->leases, &host->lease);
    go_offline(scheduler, host);
    char *reason = mem_printf("The agent on %s was silent for %s.", host->name,
                              units_duration(scheduler->lease).text);
    while (host->attempts.count)
        attempts_lose(scheduler, host->attempts.items[0], reason, now);
    free(reason);
}
