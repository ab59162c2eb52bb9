/*
 * Decides when to retry a request to the server, and when to give up. A server that is unreachable,
 * busy or out of disk space will recover, so the agent waits for it indefinitely. A server that
 * keeps refusing a request will not.
 */
#pragma once

#include "common/client/client.h"

/* Zero this at the start and after each success. */
struct retry {
    int failures;
    int64_t refused_since; /* on the monotonic clock; 0 unless the last failure was a refusal */
};

/* Counts a failure, and returns the delay before the next try. */
int64_t retry_record_failure(struct retry *retry, const struct client_reply *reply);
/* Whether the server has refused every try for at least that long. */
bool retry_should_give_up(const struct retry *retry, int64_t timeout);
