/* A ward for each compute device in the inventory. Host devices have none. */
#pragma once

#include "agent/health/device_monitor.h"
#include "common/util/map.h"

/* Start with the settings alone. */
struct device_monitors {
    struct ward_settings settings;
    struct map by_key;
};

/* The ward of a device that is no longer listed stays while an attempt is in it. */
void wards_follow_inventory(struct device_monitors *monitors, const json_t *inventory);
/* Takes the "devices" of the server's reply. */
void wards_obey(struct device_monitors *monitors, const json_t *orders);
/* The "health" of a poll, for the caller to release. */
json_t *wards_describe(const struct device_monitors *monitors);
/* NULL for a host device, and for one that is not listed. */
struct device_monitor *wards_find(const struct device_monitors *monitors, const char *key);
void wards_close(struct device_monitors *monitors);
