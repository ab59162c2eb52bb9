#include "server/scheduler/inventory_sync.h"

#include <stdlib.h>

#include "common/util/buffer.h"
#include "common/util/text.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/runs/jobs.h"
#include "server/scheduler/queue/queue_index.h"

/* ---- Identity ---- */

static bool has_alias(const json_t *aliases, const char *key)
{
    for (size_t i = 0; i < json_array_size(aliases); i++) {
        if (text_equal(json_string_value(json_array_get(aliases, i)), key))
            return true;
    }
    return false;
}

static bool may_be(const struct device *device, const json_t *entry)
{
    const json_t *aliases = json_object_get(entry, "aliases");
    bool shared =
        has_alias(aliases, device->key) || has_alias(device->aliases, json_get_text(entry, "key"));
    for (size_t i = 0; !shared && i < json_array_size(aliases); i++)
        shared = has_alias(device->aliases, json_string_value(json_array_get(aliases, i)));
    return shared && device_could_be(json_object_get(entry, "attrs"), device->attrs);
}

/* The one device not yet listed that the entry may be under an earlier key; NULL if not just one.
 */
static struct device *find_by_alias(const struct host *host, const json_t *entry,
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

static void record_change(struct scheduler *scheduler, struct device *device, const json_t *attrs)
{
    json_t *either = json_copy(device->attrs);
    json_object_update(either, (json_t *)attrs);
    struct buffer text = {0};
    bool of_driver = false;
    const char *key;
    json_t *value;
    json_object_foreach (either, key, value) {
        if (json_equal(json_object_get(attrs, key), json_object_get(device->attrs, key)))
            continue;
        char *before = attribute_text(device->attrs, key);
        char *after = attribute_text(attrs, key);
        buffer_separate(&text, "; ");
        buffer_printf(&text, "%s: %s to %s", key, before ? before : "none", after ? after : "none");
        of_driver |= text_equal(key, "driver") || text_equal(key, "cuda");
        free(before);
        free(after);
    }
    changed_history(scheduler, device, of_driver ? "driver" : "changed", text.data);
    buffer_free(&text);
    json_decref(either);
}

static void apply_entry(struct scheduler *scheduler, struct device *device, const json_t *entry)
{
    json_t *attrs = json_object();
    json_set_int(attrs, "id", device->id);
    json_set_text(attrs, "host", device->host->name);
    json_object_update_missing(attrs, json_object_get(entry, "attrs"));
    bool revised = !json_equal(attrs, device->attrs);
    if (!device->attrs || (device->missing && !device->host->node))
        changed_history(scheduler, device, device->attrs ? "found" : "added", NULL);
    if (device->attrs && revised)
        record_change(scheduler, device, attrs);

    int64_t slots = json_get_int(entry, "slots");
    bool moves = revised || slots != device->slots || device->missing;
    json_decref(device->attrs);
    json_decref(device->aliases);
    device->attrs = attrs;
    fleet_share_values(scheduler, device);
    device->aliases = json_incref(json_object_get(entry, "aliases"));
    if (!text_equal(device->key, json_get_text(entry, "key")))
        mem_replace(&device->key, json_get_text(entry, "key"));
    device->revision += revised;
    device->slots = slots;
    device->missing = false;
    changed_device(scheduler, device);
    if (moves)
        pools_place_device(scheduler, device);
}

void stocktaking_apply_inventory(struct scheduler *scheduler, struct host *host, const json_t *inventory,
                                 const char *digest)
{
    mem_replace(&host->inventory_digest, digest);
    json_decref(host->problems);
    host->problems = json_incref(json_object_get(inventory, "problems"));
    host->serial = json_get_bool(inventory, "serial");
    changed_host(scheduler, host);

    /* Keys first, so that no alias claims a device that is still there under its own. */
    struct map listed = {0};
    const json_t *entries = json_object_get(inventory, "devices");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        struct device *device =
            fleet_find_device(host, json_get_text(json_array_get(entries, i), "key"));
        if (device)
            map_put_id(&listed, device->id, device);
    }
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        struct device *device = fleet_find_device(host, json_get_text(entry, "key"));
        device = device ? device : find_by_alias(host, entry, &listed);
        device = device ? device : create_device(scheduler, host);
        apply_entry(scheduler, device, entry);
        map_put_id(&listed, device->id, device);
    }
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *device = host->devices.items[i];
        if (!device->missing && !map_get_id(&listed, device->id)) {
            device->missing = true;
            changed_device(scheduler, device);
            changed_history(scheduler, device, "missing", NULL);
            if (host->node)
                pools_place_device(scheduler, device);
        }
    }
    map_free(&listed, NULL);
}

/* ---- Health ---- */

static void apply_health(struct scheduler *scheduler, struct device *device, const json_t *entry,
                         struct instant now)
{
    int index = entry ? text_index(HEALTH_STATE_NAMES, json_get_text(entry, "state")) : HEALTH_OK;
    /* The safe reading of a state that we do not know is that the device takes no job. */
    enum health_state state = index < 0 ? HEALTH_UNAVAILABLE : (enum health_state)index;
    const char *reason = json_get_text(entry, "reason");
    json_decref(device->readings);
    device->readings = json_incref(json_object_get(entry, "readings"));

    /* What was last found stands until a check finds otherwise, as across an agent's restart. */
    device->checking = state == HEALTH_CHECKING;
    if (device->checking || (state == device->health && text_equal(reason, device->health_reason)))
        return;
    if (state != device->health)
        changed_history(scheduler, device,
                        state == HEALTH_QUARANTINED   ? "fenced"
                        : state == HEALTH_UNAVAILABLE ? "occupied"
                                               : "recovered",
                        reason);
    device->health = state;
    mem_replace(&device->health_reason, reason);
    changed_device(scheduler, device);
    if (state == HEALTH_QUARANTINED)
        jobs_give_up_on(scheduler, device, now);
}

void stocktaking_apply_health(struct scheduler *scheduler, struct host *host, const json_t *health,
                              struct instant now)
{
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *device = host->devices.items[i];
        if (!device->missing)
            apply_health(scheduler, device, json_object_get(health, device->key), now);
    }
}
