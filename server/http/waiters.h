/* Requests parked until something happens to the host, run or job with some id. */
#pragma once

#include "common/util/map.h"
#include "server/http/http.h"

/* A zeroed struct is empty. */
struct waiters {
    struct map by_id;
};

/* Calls resume when the id is woken or the time is up; or else gone, if given, and not resume. */
void waiters_add(struct waiters *waiters, int64_t id, struct http_request *request, int64_t timeout,
                 http_handler *resume, http_handler *gone);
void waiters_wake(struct waiters *waiters, int64_t id);

/* Waking in two steps: gather, then resume all and empty the list. */
void waiters_take(struct waiters *waiters, int64_t id, struct vec *woken);
void waiters_resume(struct vec *woken);

/* None may be waiting. */
void waiters_free(struct waiters *waiters);
