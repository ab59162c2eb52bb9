/*
 * Whether a device can take a job. That depends on its host's connection, its health, its admin
 * state and its running attempts. These functions only read.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/* Returns the stronger of the device's own admin state and its host's. */
const struct admin_state *device_state_admin(const struct device *device);

/* Whether a new run makes jobs for it. An offline device is counted, but a retired one is not. */
bool device_state_is_eligible(const struct device *device);
/* Whether it is online, healthy and accepts jobs, although it may be busy. */
bool device_state_in_service(const struct device *device);
/* Whether it could start a job now. */
bool device_state_is_ready(const struct device *device);
/* Whether it is ready and no job has reserved it. */
bool device_state_is_free(const struct device *device);

/* The state that users see, such as "idle" or "draining". */
const char *device_state_name(const struct device *device);
/* Returns a sentence that says why it takes no jobs, or NULL if it does. The caller frees it. */
char *device_state_reason(const struct device *device);
/* Describes an admin state after "is", such as "drained". */
const char *device_state_admin_text(enum admin_kind kind);
