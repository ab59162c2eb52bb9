/* Rate limits for each token's writes, and for each client address's invalid tokens. */
#pragma once

#include <stdint.h>

/*
 * A leaky bucket. A token may use a whole minute's writes in a burst, and regains them at an even
 * rate, so only a sustained excess is slowed down. A zeroed struct has the full burst available.
 */
struct rate_limit {
    int64_t used; /* each write adds MINUTE, and each millisecond subtracts per_minute */
    int64_t updated_at;
    int64_t next_warning_at; /* at most one warning is logged per minute */
};

/* Counts one write and returns 0. Over the limit, returns the time until a write is allowed. */
int64_t rate_limit_take(struct rate_limit *limit, const char *token_name, int64_t per_minute,
                        int64_t now);

/*
 * The table has a fixed size, so memory does not grow with the number of addresses. Addresses that
 * hash to the same slot share a count. A zeroed struct is empty.
 */
struct login_throttle {
    struct throttle_slot {
        int64_t window_end;
        int64_t count;
    } slots[1024];
};

/* Counts one invalid token. Returns how long the address must wait, or 0 within the limit. */
int64_t login_throttle_record(struct login_throttle *throttle, const char *address, int64_t now);
