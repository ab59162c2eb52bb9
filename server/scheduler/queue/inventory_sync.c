#include "server/scheduler/queue/inventory_sync.h"

#include <stdlib.h>

#include "common/util/buffer.h"
#include "common/util/text.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/runs/jobs.h"
#include "server/scheduler/state/effects.h"

/* ---- Identity ---- */

static bool may_be(const struct device *device, const struct reported_device *entry)
{
    bool shared = strings_contain(&entry->aliases, device->key) ||
                  strings_contain(&device->aliases, entry->key);
    for (size_t i = 0; !shared && i < entry->aliases.count; i++)
        shared = strings_contain(&device->aliases, entry->aliases.items[i]);
    return shared && attributes_may_be_same_device(&entry->attrs, &device->attrs);
}

/*
 * Finds the unlisted device that is this entry under an older key. Returns NULL if none or several
 * are.
 */
static struct device *find_by_alias(const struct host *host, const struct reported_device *entry,
                                    const struct map *listed)
{
    struct device *found = NULL;
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *device = host->devices.items[i];
        if (map_get_id(listed, device->id) || !may_be(device, entry))
            continue;
        if (found)
            return NULL;
        found = device;
    }
    return found;
}

static struct device *create_device(struct scheduler *scheduler, struct host *host)
{
    struct device *device = mem_alloc(sizeof(*device));
    device->id = (int64_t)scheduler->devices.count + 1;
    device->host = host;
    fleet_add_device(scheduler, device);
    return device;
}

/* ---- Inventory ---- */

/* Adds the differences between the device's attributes and the new ones to its history. */
static void record_change(struct scheduler *scheduler, struct device *device,
                          const struct attributes *attrs)
{
    struct attributes either = {0};
    attributes_update(&either, &device->attrs);
    attributes_update_missing(&either, attrs);
    struct buffer text = {0};
    bool driver_changed = false;
    for (size_t i = 0; i < either.count; i++) {
        const char *name = either.entries[i].name;
        if (attributes_agree(attrs, &device->attrs, name))
            continue;
        char *before = attributes_format(&device->attrs, name);
        char *after = attributes_format(attrs, name);
        buffer_separate(&text, "; ");
        buffer_printf(&text, "%s: %s to %s", name, before ? before : "none",
                      after ? after : "none");
        driver_changed |= text_equal(name, "driver") || text_equal(name, "cuda");
        free(before);
        free(after);
    }
    effects_add_event(scheduler, device, driver_changed ? "driver" : "changed", text.data);
    buffer_free(&text);
    attributes_free(&either);
}

static void apply_entry(struct scheduler *scheduler, struct device *device,
                        const struct reported_device *entry)
{
    struct attributes attrs = {0};
    attributes_set_integer(&attrs, "id", device->id);
    attributes_set_text(&attrs, "host", device->host->name);
    attributes_update_missing(&attrs, &entry->attrs);
    bool is_new = !device->attrs.count;
    bool revised = !attributes_equal(&attrs, &device->attrs);
    if (is_new || (device->missing && !device->host->node))
        effects_add_event(scheduler, device, is_new ? "added" : "found", NULL);
    if (!is_new && revised)
        record_change(scheduler, device, &attrs);

    bool groups_may_change = revised || entry->slots != device->slots || device->missing;
    attributes_free(&device->attrs);
    device->attrs = attrs;
    strings_free(&device->aliases);
    for (size_t i = 0; i < entry->aliases.count; i++)
        strings_add(&device->aliases, entry->aliases.items[i]);
    if (!text_equal(device->key, entry->key))
        mem_replace(&device->key, entry->key);
    device->revision += revised;
    device->slots = entry->slots;
    device->missing = false;
    effects_save_device(scheduler, device);
    if (groups_may_change)
        queue_index_regroup_device(scheduler, device);
}

void inventory_sync_apply(struct scheduler *scheduler, struct host *host,
                          const struct inventory_report *inventory, const char *digest)
{
    mem_replace(&host->inventory_digest, digest);
    driver_problems_free(&host->problems);
    for (size_t i = 0; i < inventory->problems.count; i++)
        driver_problems_add(&host->problems, inventory->problems.items[i].api,
                            inventory->problems.items[i].message);
    host->serial = inventory->serial;
    effects_save_host(scheduler, host);

    /* Match keys first, so that an alias cannot claim a device that is listed under its own key. */
    struct map listed = {0};
    for (size_t i = 0; i < inventory->device_count; i++) {
        struct device *device = fleet_find_device(host, inventory->devices[i].key);
        if (device)
            map_put_id(&listed, device->id, device);
    }
    for (size_t i = 0; i < inventory->device_count; i++) {
        const struct reported_device *entry = &inventory->devices[i];
        struct device *device = fleet_find_device(host, entry->key);
        device = device ? device : find_by_alias(host, entry, &listed);
        device = device ? device : create_device(scheduler, host);
        apply_entry(scheduler, device, entry);
        map_put_id(&listed, device->id, device);
    }
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *device = host->devices.items[i];
        if (!device->missing && !map_get_id(&listed, device->id)) {
            device->missing = true;
            effects_save_device(scheduler, device);
            effects_add_event(scheduler, device, "missing", NULL);
            if (host->node)
                queue_index_regroup_device(scheduler, device);
        }
    }
    map_free(&listed, NULL);
}

/* ---- Health ---- */

static void apply_health(struct scheduler *scheduler, struct device *device,
                         const struct device_health *health, struct instant now)
{
    enum health_state state = health->state;
    const char *reason = health->reason;
    device->readings = health->readings;
    mem_replace(&device->sensor_problem, health->sensor_problem);

    /* During a check, such as after the agent restarts, the last known health still applies. */
    device->checking = state == HEALTH_CHECKING;
    if (device->checking || (state == device->health && text_equal(reason, device->health_reason)))
        return;
    if (state != device->health)
        effects_add_event(scheduler, device,
                          state == HEALTH_QUARANTINED   ? "fenced"
                          : state == HEALTH_UNAVAILABLE ? "occupied"
                                                        : "recovered",
                          reason);
    device->health = state;
    mem_replace(&device->health_reason, reason);
    effects_save_device(scheduler, device);
    if (state == HEALTH_QUARANTINED)
        jobs_expire_unschedulable(scheduler, device, now);
}

void inventory_sync_apply_health(struct scheduler *scheduler, struct host *host,
                                 const struct sync_poll *poll, struct instant now)
{
    static const struct device_health healthy = {.state = HEALTH_OK};
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *device = host->devices.items[i];
        const struct device_health *health = sync_poll_find_health(poll, device->key);
        if (!device->missing)
            apply_health(scheduler, device, health ? health : &healthy, now);
    }
}
