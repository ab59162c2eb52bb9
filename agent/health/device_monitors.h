/* A ward for each compute device in the inventory. Host devices have none. */
#pragma once

#include "agent/health/device_monitor.h"
#include "common/util/map.h"

/* Start with the settings alone. */
struct wards {
    struct ward_settings settings;
    struct map by_key;
};

/* The ward of a device that is no longer listed stays while an attempt is in it. */
void wards_follow_inventory(struct wards *wards, const json_t *inventory);
/* Takes the "devices" of the server's reply. */
void wards_obey(struct wards *wards, const json_t *orders);
/* The "health" of a poll, for the caller to release. */
json_t *wards_describe(const struct wards *wards);
/* NULL for a host device, and for one that is not listed. */
struct ward *wards_find(const struct wards *wards, const char *key);
void wards_close(struct wards *wards);
