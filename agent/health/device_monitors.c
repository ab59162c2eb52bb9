#include "agent/health/device_monitors.h"

#include "agent/devices/inventory.h"
#include "common/protocol/device.h"
#include "common/util/json.h"

void wards_follow_inventory(struct device_monitors *monitors, const json_t *inventory)
{
    struct map_cursor cursor = {0};
    for (struct device_monitor *ward; (ward = map_next(&monitors->by_key, &cursor));) {
        if (!inventory_find(inventory, ward_key(ward)) && !ward_is_occupied(ward))
            ward_close(map_remove(&monitors->by_key, ward_key(ward)));
    }

    const json_t *devices = json_object_get(inventory, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        json_t *device = json_array_get(devices, i);
        const char *key = json_get_text(device, "key");
        struct device_monitor *ward = wards_find(monitors, key);
        if (ward)
            ward_update(ward, device);
        else if (!device_is_host(json_object_get(device, "attrs")))
            map_put(&monitors->by_key, key, ward_open(&monitors->settings, device));
    }
}

void wards_obey(struct device_monitors *monitors, const json_t *orders)
{
    struct map_cursor cursor = {0};
    for (struct device_monitor *ward; (ward = map_next(&monitors->by_key, &cursor));)
        ward_obey(ward, json_object_get(orders, ward_key(ward)));
}

json_t *wards_describe(const struct device_monitors *monitors)
{
    json_t *health = json_object();
    struct map_cursor cursor = {0};
    for (const struct device_monitor *ward; (ward = map_next(&monitors->by_key, &cursor));)
        json_object_set_new(health, ward_key(ward), ward_describe(ward));
    return health;
}

struct device_monitor *wards_find(const struct device_monitors *monitors, const char *key)
{
    return map_get(&monitors->by_key, key);
}

static void close_ward(void *ward)
{
    ward_close(ward);
}

void wards_close(struct device_monitors *monitors)
{
    map_free(&monitors->by_key, close_ward);
}
