/*
 * Limits the rate of a token's writes with a leaky bucket. A token may use a whole minute's writes
 * in a burst, and regains them at an even rate, so only a sustained flood is slowed down.
 */
#pragma once

#include <stdint.h>

/* A zeroed struct has the full burst available. */
struct rate_limit {
    int64_t used; /* each write adds MINUTE, and each millisecond subtracts per_minute */
    int64_t updated_at;
    int64_t next_warning_at; /* at most one warning is logged per minute */
};

/* Counts one write and returns 0. Over the limit, returns the time until a write is allowed. */
int64_t rate_limit_take(struct rate_limit *limit, const char *token_name, int64_t per_minute,
                        int64_t now);
