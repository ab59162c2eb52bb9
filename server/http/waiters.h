/* A set of parked requests, each waiting for an event on the host, run or job with a given id. */
#pragma once

#include "common/util/map.h"
#include "server/http/http.h"

/* A zeroed struct is empty. */
struct waiters {
    struct map by_id;
};

/*
 * Parks the request. Calls resume when the id is woken or the timeout expires. If the client
 * disconnects or is refused first, calls gone instead, unless it is NULL.
 */
void waiters_add(struct waiters *waiters, int64_t id, struct http_request *request, int64_t timeout,
                 http_handler *resume, http_handler *gone);
void waiters_wake(struct waiters *waiters, int64_t id);

/* These wake in two steps: collect waiters for several ids, then resume them and free the list. */
void waiters_take(struct waiters *waiters, int64_t id, struct vec *woken);
void waiters_resume(struct vec *woken);

/* No request may be waiting. */
void waiters_free(struct waiters *waiters);
