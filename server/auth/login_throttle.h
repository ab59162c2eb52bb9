/*
 * Counts wrong tokens by the address that they come from. The table has a fixed size, so that no
 * number of addresses costs memory; two that share a slot share their count.
 */
#pragma once

#include <stdint.h>

/* A zeroed struct has seen nothing. */
struct login_throttle {
    struct throttle_slot {
        int64_t window_end;
        int64_t count;
    } slots[1024];
};

/* Counts one more. Returns how long the address is past its limit, or 0. */
int64_t login_throttle_record(struct login_throttle *throttle, const char *address, int64_t now);
