#include "server/scheduler/queue/fleet.h"

#include <assert.h>

#include "common/util/text.h"
#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/state/effects.h"

void fleet_add_host(struct scheduler *scheduler, struct host *host)
{
    vec_push(&scheduler->hosts, host);
    assert(scheduler_host(scheduler, host->id) == host);
    host->admin.host = host;
    map_put(&scheduler->hosts_by_name, host->name, host);
}

void fleet_add_device(struct scheduler *scheduler, struct device *device)
{
    vec_push(&scheduler->devices, device);
    assert(scheduler_device(scheduler, device->id) == device);
    device->admin.host = device->host;
    device->admin.device = device;
    vec_push(&device->host->devices, device);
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
        effects_save_host(scheduler, host);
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

void fleet_await_health(struct scheduler *scheduler, struct device *device)
{
    device->checking = true;
    fleet_refresh_device(scheduler, device);
    effects_notify_agent(scheduler, device->host);
}

void fleet_refresh_device(struct scheduler *scheduler, struct device *device)
{
    if (device->host->serial)
        fleet_refresh_host(scheduler, device->host);
    else
        queue_index_refresh_device(scheduler, device);
}

void fleet_refresh_host(struct scheduler *scheduler, struct host *host)
{
    for (size_t i = 0; i < host->devices.count; i++)
        queue_index_refresh_device(scheduler, host->devices.items[i]);
}

void fleet_set_offline(struct scheduler *scheduler, struct host *host)
{
    host->online = false;
    fleet_refresh_host(scheduler, host);
}

void fleet_renew_lease(struct scheduler *scheduler, struct host *host, struct instant now)
{
    heap_remove(&scheduler->leases, &host->lease);
    host->lease.key = now.steady + scheduler->lease;
    host->lease.tie = host->id;
    heap_insert(&scheduler->leases, &host->lease);
}

void fleet_dismiss_agent(struct scheduler *scheduler, struct host *host)
{
    host->lifetime.finishing = true;
    fleet_refresh_host(scheduler, host);
    effects_notify_agent(scheduler, host);
}
