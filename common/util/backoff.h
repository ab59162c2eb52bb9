/* Exponential back-off, for every loop that retries. Delays are in milliseconds. */
#pragma once

#include <stdint.h>

/* Returns `first`, doubled `doublings` times, but no more than `limit`. */
int64_t backoff_delay(int64_t first, int64_t limit, int64_t doublings);

/*
 * Shortens a delay by a random amount that is less than `spread`, so that clients that failed
 * together do not retry together. Code that runs in the simulation must not call it.
 */
int64_t backoff_jitter(int64_t delay, int64_t spread);
