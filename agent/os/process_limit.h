/* The limits on the number of processes. Each system has a back end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Processes come and go, so a count just below a limit means that some fork() calls fail. */
static inline bool process_limit_is_near(int64_t count, int64_t limit)
{
    return limit > 0 && count >= limit - 3 - limit / 200;
}

/*
 * A limit that applies to our children when they run as that user, and that has been reached; or 0.
 * It counts what the system counts: on Linux, threads as well as processes.
 */
int64_t process_limit_reached(uid_t user);
