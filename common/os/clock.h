/* The two clocks, in milliseconds. Decisions use the steady one; the wall clock is for records. */
#pragma once

#include <stdint.h>

int64_t clock_monotonic(void);
/* Since 1970. */
int64_t clock_wall(void);
