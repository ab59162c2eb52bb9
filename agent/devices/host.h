/* Describes the machine that the agent runs on. */
#pragma once

#include "agent/devices/local_device.h"

/* Sets the attributes that all of the machine's devices share: os, cpu, platform and endian. */
void host_set_platform(struct attributes *attrs);
/* Returns a new `host` device, which runs the jobs that need no accelerator. */
struct local_device *host_device(int64_t slots);
/* Returns the machine's name. The caller frees it. */
char *host_name(void);
