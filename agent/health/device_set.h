/* An attempt's devices, which go in and out of their wards together. */
#pragma once

#include "agent/health/device_monitors.h"
#include "common/protocol/assignment.h"

struct device_set;

/* Takes the assignment's devices as the inventory has them now. */
struct device_set *device_set_open(struct device_monitors *monitors, const json_t *inventory,
                         const struct assignment *assignment);
/* Leaves any ward that it is in. No callback comes after this, and any of them may call it. */
void device_set_close(struct device_set *party);

/* alarm is called, perhaps many times, if a device is fenced while the attempt runs. */
void device_set_on_quarantine(struct device_set *party, loop_callback *alarm, void *context);

/* The inventory's entries, the one that takes the results first; without any that it lacked. */
const json_t *device_set_devices(const struct device_set *party);
/* Whether any is a compute device. */
bool device_set_is_monitored(const struct device_set *party);

/* Calls done once, perhaps at once. It refuses if the inventory now says otherwise of a device. */
void device_set_acquire(struct device_set *party, const json_t *inventory, ward_admitted *done, void *context);
void device_set_reacquire(struct device_set *party);
/* Adds to outcome->device, and calls done once, perhaps at once. */
void device_set_release(struct device_set *party, struct outcome *outcome, loop_callback *done,
                     void *context);
