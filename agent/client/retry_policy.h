/*
 * When to try a call again, and when to stop. A server that is away, busy or short of disk is
 * waited for without end, since it will recover. One that keeps refusing a call will not.
 */
#pragma once

#include "common/client/client.h"

/* Zero it at the start, and after each success. */
struct retry {
    int failures;
    int64_t refused_since; /* on the steady clock; 0 unless the last failure was a refusal */
};

/* Counts a failure, and returns the pause before the next try. */
int64_t retry_after(struct retry *retry, const struct client_reply *reply);
/* Whether the server has done nothing but refuse for that long. */
bool retry_is_hopeless(const struct retry *retry, int64_t patience);
