/* Runs the quick known-answer kernel on one device, in a process of its own and under a deadline.
 */
#pragma once

#include "agent/health/device_monitor.h"
#include "agent/health/health.h"
#include "common/os/process.h"

/* Returns NULL, with an error, if it cannot be started. */
struct process *canary_start(const struct ward_settings *settings, const json_t *device,
                             process_done *done, void *context, struct error *error);
/* Sets *reason to a sentence for the caller to free. */
enum canary_result canary_judge(const struct process_result *result, char **reason);
