/* Adds to JSON from the database what is only in memory: devices' states, and why jobs wait. */
#pragma once

#include "server/scheduler/scheduler.h"

/* Adds the field "order", if an admin state is set. */
void live_state_add_admin_state(const struct admin_state *state, json_t *json);
/* Adds the host's "problems", if an agent has reported its inventory. */
void live_state_add_problems(const struct host *host, json_t *json);
/* json has a device's "id". Adds "state" and related fields, and "attrs" if json has none. */
void live_state_add_to_device(const struct scheduler *scheduler, json_t *json);
/* These return a new object with the device's "id" and those fields, and an array of them. */
json_t *live_state_describe_device(const struct scheduler *scheduler, const struct device *device);
json_t *live_state_describe_devices(const struct scheduler *scheduler, const struct vec *devices);
/* Adds the state of the job's device and, if the job is queued, the "reason" why it waits. */
void live_state_add_to_job(const struct scheduler *scheduler, json_t *json);
