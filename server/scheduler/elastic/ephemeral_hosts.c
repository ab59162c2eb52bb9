#include "server/scheduler/elastic/ephemeral_hosts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/text.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/inventory_sync.h"
#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/queue/reservations.h"
#include "server/scheduler/runs/attempts.h"
#include "server/scheduler/runs/dispatch.h"
#include "server/scheduler/state/effects.h"

/* Returns NULL if there is no such host. An ordinary agent may have that name, and has no node. */
static struct host *find_host(const struct scheduler *scheduler, const char *node, int64_t number)
{
    char *name = mem_printf("%s:%" PRId64, node, number);
    struct host *host = map_get(&scheduler->hosts_by_name, name);
    free(name);
    return host;
}

struct host *ephemeral_hosts_admit(struct scheduler *scheduler, struct elastic_pool *pool,
                                   const char *node, struct error *error)
{
    if (!name_check("host", node, error))
        return NULL;
    int64_t number = 1;
    struct host *host;
    while ((host = find_host(scheduler, node, number)) && (!host->node || host->allocated))
        number++;
    if (!host) {
        char *name = mem_printf("%s:%" PRId64, node, number);
        host = scheduler_enroll(scheduler, name, error);
        free(name);
    }
    if (!host)
        return NULL;
    mem_replace(&host->node, node);
    mem_replace(&host->refusal, NULL);
    mem_replace(&host->start_id, NULL);
    host->pool = pool;
    host->allocated = true;
    host->lifetime = (struct agent_lifetime){0};
    host->generation = host->verdict_count = 0;
    effects_save_host(scheduler, host);
    return host;
}

void ephemeral_hosts_release(struct scheduler *scheduler, struct host *host, const char *reason,
                             struct instant now)
{
    heap_remove(&scheduler->leases, &host->lease);
    host->allocated = host->online = false;
    mem_replace(&host->inventory_digest, NULL);
    driver_problems_free(&host->problems);
    effects_save_host(scheduler, host);
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *device = host->devices.items[i];
        device->missing = true;
        device->untracked = 0;
        effects_save_device(scheduler, device);
        queue_index_regroup_device(scheduler, device);
    }
    while (host->attempts.count)
        attempts_close_lost(scheduler, host->attempts.items[0], reason, now);
    dispatch_jobs(scheduler, now);
}

/* ---- Which devices belong to the pool ---- */

/* The declared model may be part of the full name, such as "H100" for "NVIDIA H100 80GB HBM3". */
static bool is_of_kind(const struct attributes *attrs, const struct attributes *declared)
{
    char *model = text_lower(mem_strdup(attributes_text_or(attrs, "model", "")));
    char *part = text_lower(mem_strdup(attributes_text_or(declared, "model", "")));
    bool matches =
        strstr(model, part) &&
        text_equal(attributes_text(attrs, "type"), attributes_text(declared, "type")) &&
        text_equal(attributes_text(attrs, "platform"), attributes_text(declared, "platform"));
    free(model);
    free(part);
    return matches;
}

/* Adds a copy of the device, with the labels that the pool declares. */
static void add_with_labels(struct inventory_report *inventory,
                            const struct reported_device *device, const struct attributes *declared)
{
    struct reported_device *copy = inventory_report_add(inventory, device->key);
    copy->slots = device->slots;
    strings_extend(&copy->aliases, &device->aliases);
    attributes_update(&copy->attrs, &device->attrs);
    for (size_t i = 0; i < declared->count; i++) {
        const char *name = declared->entries[i].name;
        if (!attribute_find(name))
            attributes_set_text(&copy->attrs, name, attributes_text(declared, name));
    }
}

static char *describe_other_kinds(const struct inventory_report *inventory)
{
    const struct attributes *other = NULL;
    for (size_t i = 0; !other && i < inventory->device_count; i++) {
        if (inventory->devices[i].slots)
            other = &inventory->devices[i].attrs;
    }
    struct buffer text = {0};
    buffer_add(&text, "has no device of the pool's kind");
    if (other)
        buffer_printf(&text, ", but %s (%s, %s)", attributes_device_name(other),
                      attributes_text_or(other, "type", "-"),
                      attributes_text_or(other, "platform", "-"));
    if (inventory->problems.count)
        buffer_printf(&text, " (%s)", inventory->problems.items[0].message);
    buffer_add(&text, "; check the pool's device, and the --gres among its options");
    return buffer_take(&text);
}

/* Returns an inventory of only the pool's devices. If that is empty, sets host->refusal. */
static struct inventory_report choose_devices(struct host *host,
                                              const struct inventory_report *inventory)
{
    const struct allocation_spec *spec = host->pool->spec;
    struct inventory_report chosen = {0};
    int64_t count = 0;
    for (size_t i = 0; i < inventory->device_count; i++) {
        if (is_of_kind(&inventory->devices[i].attrs, &spec->attrs) && ++count <= spec->devices)
            add_with_labels(&chosen, &inventory->devices[i], &spec->attrs);
    }
    mem_replace(&host->refusal, NULL);
    if (!count) {
        host->refusal = describe_other_kinds(inventory);
    } else if (count > spec->devices && attributes_is_hardware(&spec->attrs)) {
        /* Some of the GPUs belong to other users' jobs, and there is no way to tell which. */
        inventory_report_free(&chosen);
        host->refusal = mem_printf("shows %" PRId64 " cards where the pool has devices: %" PRId64
                                   "; make that agree with the --gres among its options",
                                   count, spec->devices);
    }
    return chosen;
}

/* ---- Moving a device ---- */

static void move_device(struct scheduler *scheduler, struct device *device, struct host *to,
                        struct instant now)
{
    struct host *from = device->host;
    for (size_t i = from->attempts.count; i-- > 0;) {
        struct attempt *attempt = from->attempts.items[i];
        if (attempt_uses_device(attempt, device)) {
            attempts_close_lost(scheduler, attempt, "Slurm gave its device to another allocation.",
                                now);
            effects_notify_agent(scheduler, from);
        }
    }
    if (device->reserved_for)
        reservations_release(scheduler, device->reserved_for);
    vec_remove(&from->devices, device);
    vec_push(&to->devices, device);
    device->host = device->admin.host = to;
}

/*
 * A GPU is in only one allocation at a time, so the newest allocation that lists it gets it. A CPU
 * is in all of a node's allocations, so it moves only if it is missing.
 */
static void claim_device(struct scheduler *scheduler, struct host *host, const char *key,
                         struct instant now)
{
    const struct host *other;
    for (int64_t number = 1;
         !fleet_find_device(host, key) && (other = find_host(scheduler, host->node, number));
         number++) {
        struct device *device = other->node ? fleet_find_device(other, key) : NULL;
        if (device && (device->missing || attributes_is_hardware(&device->attrs)))
            move_device(scheduler, device, host, now);
    }
}

void ephemeral_hosts_apply_inventory(struct scheduler *scheduler, struct host *host,
                                     const struct inventory_report *inventory, const char *digest,
                                     struct instant now)
{
    struct inventory_report chosen = choose_devices(host, inventory);
    if (host->refusal)
        fleet_dismiss_agent(scheduler, host);
    else
        elastic_pool_set_attributes(scheduler, host->pool, &chosen.devices[0].attrs);
    for (size_t i = 0; i < chosen.device_count; i++)
        claim_device(scheduler, host, chosen.devices[i].key, now);

    struct inventory_report filtered = *inventory;
    filtered.devices = chosen.devices;
    filtered.device_count = chosen.device_count;
    inventory_sync_apply(scheduler, host, &filtered, digest);
    inventory_report_free(&chosen);
}
