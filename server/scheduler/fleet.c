#include "server/scheduler/fleet.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/changes.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/queue_index.h"

void fleet_add_host(struct farm *farm, struct host *host)
{
    vec_push(&farm->hosts, host);
    assert(farm_host(farm, host->id) == host);
    host->order.host = host;
    map_put(&farm->hosts_by_name, host->name, host);
}

void fleet_add_device(struct farm *farm, struct device *device)
{
    vec_push(&farm->devices, device);
    assert(farm_device(farm, device->id) == device);
    device->order.host = device->host;
    device->order.device = device;
    vec_push(&device->host->devices, device);
}

/* The device before it is most often its twin on the same host. */
void fleet_share_values(const struct farm *farm, const struct device *device)
{
    const struct device *neighbour = farm_device(farm, device->id - 1);
    for (void *at = json_object_iter(device->attrs); neighbour && at;
         at = json_object_iter_next(device->attrs, at)) {
        json_t *value = json_object_get(neighbour->attrs, json_object_iter_key(at));
        if (json_equal(value, json_object_iter_value(at)))
            json_object_iter_set(device->attrs, at, value);
    }
}

struct host *farm_enrol(struct farm *farm, const char *name, struct error *error)
{
    if (!name_check("host", name, error))
        return NULL;
    struct host *host = map_get(&farm->hosts_by_name, name);
    if (host && host->offer) {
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
        host->id = (int64_t)farm->hosts.count + 1;
        host->name = mem_strdup(name);
        fleet_add_host(farm, host);
        changed_host(farm, host);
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
    return device->slots && farm_device_order(device)->kind != ORDER_RETIRE &&
           !(device->missing && device->host->node);
}

bool fleet_device_is_working(const struct device *device)
{
    return device->host->online && !device->missing && device->health == HEALTH_OK &&
           !farm_device_order(device)->kind && !device->host->term.finishing;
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

const char *farm_device_state(const struct device *device)
{
    enum order_kind order = farm_device_order(device)->kind;
    bool in_use = device->busy + device->strays;
    if (order == ORDER_RETIRE || (offers_is_stand_in(device) && !device->slots))
        return "retired";
    if (device->missing)
        return device->host->node ? "offline" : "missing";
    if (!device->host->online)
        return "offline";
    if (order == ORDER_QUARANTINE || (!order && device->health == HEALTH_QUARANTINED))
        return "quarantined";
    if (order == ORDER_DRAIN || (order == ORDER_HOLD && in_use) || device->host->term.finishing)
        return "draining";
    if (order == ORDER_HOLD || device->health == HEALTH_UNAVAILABLE)
        return "held";
    return in_use || device->checking ? "busy" : "idle";
}

/* An order hides no sickness. */
static char *explain_order(const struct device *device, const struct order *order)
{
    struct buffer text = {0};
    if (order->note && *order->note)
        buffer_add(&text, order->note);
    else
        buffer_printf(&text, "An operator gave the order to %s it.", ORDER_NAMES[order->kind]);
    if (device->health != HEALTH_OK && device->health_reason)
        buffer_printf(&text, "%s %s%s", strchr(".!?", text.data[text.length - 1]) ? "" : ".",
                      device->health == HEALTH_QUARANTINED ? "It is also fenced. " : "",
                      device->health_reason);
    return buffer_take(&text);
}

char *farm_device_reason(const struct device *device)
{
    const struct order *order = farm_device_order(device);
    if (order->kind)
        return explain_order(device, order);
    if (offers_is_stand_in(device))
        return mem_printf(device->slots ? "It stands for the Slurm pool %s, whose agents start "
                                          "when jobs wait."
                                        : "The server no longer has the Slurm pool %s.",
                          device->host->offer->name);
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

void fleet_await_health(struct farm *farm, struct device *device)
{
    device->checking = true;
    fleet_refresh_device(farm, device);
    changed_desired_state(farm, device->host);
}

void fleet_refresh_device(struct farm *farm, struct device *device)
{
    if (device->host->serial)
        fleet_refresh_host(farm, device->host);
    else
        pools_set_free(farm, device, fleet_device_is_free(device));
}

void fleet_refresh_host(struct farm *farm, struct host *host)
{
    for (size_t i = 0; i < host->devices.count; i++)
        pools_set_free(farm, host->devices.items[i], fleet_device_is_free(host->devices.items[i]));
}

/* ---- Leases ---- */

static void go_offline(struct farm *farm, struct host *host)
{
    host->online = false;
    fleet_refresh_host(farm, host);
}

void farm_disconnect(struct farm *farm, struct host *host, struct instant now)
{
    go_offline(farm, host);
    attempts_dispatch(farm, now); /* a job that waited for this host may now take another */
}

void fleet_renew_lease(struct farm *farm, struct host *host, struct instant now)
{
    heap_remove(&farm->leases, &host->lease);
    host->lease.key = now.steady + farm->lease;
    host->lease.tie = host->id;
    heap_insert(&farm->leases, &host->lease);
}

void fleet_expire_lease(struct farm *farm, struct host *host, struct instant now)
{
    heap_remove(&farm->leases, &host->lease);
    go_offline(farm, host);
    char *reason = mem_printf("The agent on %s was silent for %s.", host->name,
                              units_duration(farm->lease).text);
    while (host->attempts.count)
        attempts_lose(farm, host->attempts.items[0], reason, now);
    free(reason);
}
