/*
 * Counts invalid tokens per client address. The table has a fixed size, so memory does not grow
 * with the number of addresses. Addresses that hash to the same slot share a count.
 */
#pragma once

#include <stdint.h>

/* A zeroed struct is empty. */
struct login_throttle {
    struct throttle_slot {
        int64_t window_end;
        int64_t count;
    } slots[1024];
};

/* Counts one failure. Returns how long the address must wait, or 0 if it is within the limit. */
int64_t login_throttle_record(struct login_throttle *throttle, const char *address, int64_t now);
