#include "server/http/waiters.h"

#include <stdlib.h>

struct waiter {
    struct waiters *waiters;
    int64_t id;
    struct http_request *request;
    http_handler *resume;
    http_handler *on_abort;
};

static void free_list(void *list)
{
    vec_free(list);
    free(list);
}

static void on_long_poll_ended(struct http_request *request, enum long_poll_end end, void *context)
{
    struct waiter *waiter = context;
    struct vec *list = map_get_id(&waiter->waiters->by_id, waiter->id);
    vec_remove(list, waiter);
    if (!list->count)
        free_list(map_remove_id(&waiter->waiters->by_id, waiter->id));
    http_handler *next = end == LONG_POLL_TIMEOUT ? waiter->resume : waiter->on_abort;
    free(waiter);
    if (next)
        next(request);
}

void waiters_add(struct waiters *waiters, int64_t id, struct http_request *request, int64_t timeout,
                 http_handler *resume, http_handler *on_abort)
{
    struct waiter *waiter = mem_alloc(sizeof(*waiter));
    *waiter = (struct waiter){waiters, id, request, resume, on_abort};
    struct vec *list = map_get_id(&waiters->by_id, id);
    if (!list) {
        list = mem_alloc(sizeof(*list));
        map_put_id(&waiters->by_id, id, list);
    }
    vec_push(list, waiter);
    http_long_poll_start(request, timeout, on_long_poll_ended, waiter);
}

void waiters_take(struct waiters *waiters, int64_t id, struct vec *woken)
{
    struct vec *list = map_remove_id(&waiters->by_id, id);
    if (!list)
        return;
    for (struct waiter *waiter; (waiter = vec_pop(list));) {
        http_long_poll_stop(waiter->request);
        vec_push(woken, waiter);
    }
    free_list(list);
}

void waiters_resume(struct vec *woken)
{
    for (struct waiter *waiter; (waiter = vec_pop(woken));) {
        waiter->resume(waiter->request);
        free(waiter);
    }
    vec_free(woken);
}

void waiters_wake(struct waiters *waiters, int64_t id)
{
    struct vec woken = {0};
    waiters_take(waiters, id, &woken);
    waiters_resume(&woken);
}

void waiters_free(struct waiters *waiters)
{
    map_free(&waiters->by_id, free_list);
}
