#include "agent/health/device_monitors.h"

#include "agent/devices/inventory.h"
#include "common/protocol/device.h"
#include "common/util/json.h"

void wards_follow_inventory(struct wards *wards, const json_t *inventory)
{
    struct map_cursor cursor = {0};
    for (struct ward *ward; (ward = map_next(&wards->by_key, &cursor));) {
        if (!inventory_find(inventory, ward_key(ward)) && !ward_is_occupied(ward))
            ward_close(map_remove(&wards->by_key, ward_key(ward)));
    }

    const json_t *devices = json_object_get(inventory, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        json_t *device = json_array_get(devices, i);
        const char *key = json_get_text(device, "key");
        struct ward *ward = wards_find(wards, key);
        if (ward)
            ward_update(ward, device);
        else if (!device_is_host(json_object_get(device, "attrs")))
            map_put(&wards->by_key, key, ward_open(&wards->settings, device));
    }
}

void wards_obey(struct wards *wards, const json_t *orders)
{
    struct map_cursor cursor = {0};
    for (struct ward *ward; (ward = map_next(&wards->by_key, &cursor));)
        ward_obey(ward, json_object_get(orders, ward_key(ward)));
}

json_t *wards_describe(const struct wards *wards)
{
    json_t *health = json_object();
    struct map_cursor cursor = {0};
    for (const struct ward *ward; (ward = map_next(&wards->by_key, &cursor));)
        json_object_set_new(health, ward_key(ward), ward_describe(ward));
    return health;
}

struct ward *wards_find(const struct wards *wards, const char *key)
{
    return map_get(&wards->by_key, key);
}

static void close_ward(void *ward)
{
    ward_close(ward);
}

void wards_close(struct wards *wards)
{
    map_free(&wards->by_key, close_ward);
}
