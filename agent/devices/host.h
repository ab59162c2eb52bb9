/* The machine itself. */
#pragma once

#include "common/util/json.h"

/* What holds for every device on it: os, cpu, platform and endian. */
json_t *host_platform(void);
/* Its `host` device, in the form of merge.h. */
json_t *host_device(int64_t slots);
/* Its name, for the caller to free. */
char *host_name(void);
