/* The devices of one attempt. They are acquired from their monitors, and released, together. */
#pragma once

#include "agent/health/device_monitors.h"
#include "agent/health/job_monitor.h"
#include "common/protocol/assignment.h"

struct device_set;

/*
 * Looks the assignment's devices up in the inventory. The assignment must outlive the set. The
 * listener is copied, and its callbacks apply to the set as a whole.
 */
struct device_set *device_set_open(struct device_monitors *monitors,
                                   const struct inventory *inventory,
                                   const struct assignment *assignment,
                                   const struct job_listener *listener);
/* Detaches from the monitors. No callback follows. Any of the callbacks may call this. */
void device_set_close(struct device_set *set);

/* Returns the struct local_device of each device that the inventory had, in assignment order. */
const struct vec *device_set_devices(const struct device_set *set);
/* Returns false for the host device, which has no monitor. */
bool device_set_is_monitored(const struct device_set *set);

/*
 * Calls `acquired` once, possibly before returning. It refuses the attempt if a device is unhealthy
 * or busy, or has changed in the inventory since the set was opened.
 */
void device_set_acquire(struct device_set *set, const struct inventory *inventory);
/* Resumes monitoring an attempt that started before the agent was restarted. */
void device_set_reacquire(struct device_set *set);
/* Adds the monitors' reports to outcome->device. Calls `released` once, possibly immediately. */
void device_set_release(struct device_set *set, struct outcome *outcome);
