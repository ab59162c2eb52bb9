/*
 * Limits the rate of a token's writes. A token may use a minute's allowance at once, and regains it
 * evenly, so a burst passes and only a flood that lasts is held to the rate.
 */
#pragma once

#include <stdint.h>

/* A zeroed struct has used nothing. */
struct rate_limit {
    int64_t used; /* a write counts as MINUTE, so that each millisecond gives per_minute back */
    int64_t updated_at;
    int64_t next_warning_at; /* the log has been told */
};

/* Takes one write and returns 0, or returns how long it is until one can be had. */
int64_t rate_limit_take(struct rate_limit *limit, const char *token_name, int64_t per_minute,
                        int64_t now);
