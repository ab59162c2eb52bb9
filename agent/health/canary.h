/*
 * Runs the canary, a quick kernel with a known answer, on one device. It runs in a ci-selftest
 * process, with a timeout.
 */
#pragma once

#include "agent/devices/local_device.h"
#include "agent/health/monitor_settings.h"
#include "common/os/process.h"

/* Returns NULL and sets error if the process cannot be started. */
struct process *canary_start(const struct monitor_settings *settings, struct local_device *device,
                             process_done *done, void *context, struct error *error);
/* Interprets the process's result. Sets *reason to a sentence, which the caller frees. */
enum canary_result canary_parse_result(const struct process_result *result, char **reason);
