/* Clocks, in milliseconds. Use the monotonic one for decisions and the wall clock for records. */
#pragma once

#include <stdint.h>

int64_t clock_monotonic(void);
/* Returns the time since 1970. */
int64_t clock_wall(void);
