/* A set of long polls, each waiting for an event on the host, run or job with a given id. */
#pragma once

#include "common/util/map.h"
#include "server/http/http.h"

/* A zeroed struct is empty. */
struct waiters {
    struct map by_id;
};

/*
 * Starts a long poll. Calls resume when the id is woken or the timeout expires. If the poll is
 * aborted first (see LONG_POLL_ABORTED), calls on_abort instead, unless it is NULL.
 */
void waiters_add(struct waiters *waiters, int64_t id, struct http_request *request, int64_t timeout,
                 http_handler *resume, http_handler *on_abort);
void waiters_wake(struct waiters *waiters, int64_t id);

/* These wake in two steps: collect waiters for several ids, then resume them and free the list. */
void waiters_take(struct waiters *waiters, int64_t id, struct vec *woken);
void waiters_resume(struct vec *woken);

/* No request may be waiting. */
void waiters_free(struct waiters *waiters);
