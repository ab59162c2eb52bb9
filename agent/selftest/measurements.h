/* How fast a device copies and launches. A figure is never a pass or a failure. */
#pragma once

#include "agent/devices/backends/runner.h"
#include "common/util/json.h"

/*
 * Returns {"copy_bytes", "to_device_bytes_per_second", "from_device_bytes_per_second",
 * "launch_nanoseconds"} for the caller to release, or NULL. Each is a median.
 */
json_t *measurements_take(const struct session *session, struct error *error);

/* The same in words, for the caller to free. */
char *measurements_describe(const json_t *figures) NEVER_NULL;
