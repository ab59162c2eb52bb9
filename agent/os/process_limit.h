/* Detects that a process limit has been reached. Linux and macOS each have an implementation. */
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
 * Returns a limit that has been reached and that applies to child processes that run as that
 * user, or 0 if there is none. On Linux, threads count as well as processes.
 */
int64_t process_limit_reached(uid_t user);
