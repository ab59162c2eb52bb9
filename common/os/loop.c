#include "common/os/loop.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/os/log.h"

#define POLL_FALLBACK_INTERVAL 25 /* for a descriptor that the system cannot poll */
#define REAP_INTERVAL 5
#define REAP_WAIT 2000

/* Each handle is the first member of its object, so that one function frees them all. */
struct timer {
    uv_timer_t handle;
    loop_callback *callback;
    /* This serves a delay of 0. A libuv timer that restarts itself with 0 would starve I/O. */
    uv_idle_t *idle;
};

struct watch {
    union {
        uv_poll_t poll;
        uv_timer_t timer; /* for a descriptor that the system cannot watch */
    } handle;
    watch_callback *callback;
    int fd;
    int events;
};

struct signal_watch {
    uv_signal_t handle;
    loop_callback *callback;
};

struct task {
    uv_work_t request;
    loop_callback *work;
    loop_callback *done;
};

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void loop_close_handle(void *object)
{
    if (object)
        uv_close(object, free_handle);
}

static void on_timer(uv_timer_t *handle)
{
    /* Timers fire before the loop blocks for I/O, and uv_run()'s caller may be waiting for this. */
    uv_stop(handle->loop);
    ((struct timer *)handle)->callback(handle->data);
}

struct timer *timer_open(uv_loop_t *loop, loop_callback *callback, void *context)
{
    struct timer *timer = mem_alloc(sizeof(*timer));
    uv_timer_init(loop, &timer->handle);
    timer->handle.data = context;
    timer->callback = callback;
    return timer;
}

static void on_idle(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    on_timer(idle->data);
}

void timer_start(struct timer *timer, int64_t delay)
{
    timer_stop(timer);
    if (delay > 0) {
        uv_update_time(timer->handle.loop);
        uv_timer_start(&timer->handle, on_timer, (uint64_t)delay, 0);
        return;
    }
    if (!timer->idle) {
        timer->idle = mem_alloc(sizeof(*timer->idle));
        uv_idle_init(timer->handle.loop, timer->idle);
        timer->idle->data = &timer->handle;
    }
    uv_idle_start(timer->idle, on_idle);
}

void timer_stop(struct timer *timer)
{
    uv_timer_stop(&timer->handle);
    if (timer->idle)
        uv_idle_stop(timer->idle);
}

void timer_close(struct timer **timer)
{
    if (*timer)
        loop_close_handle((*timer)->idle);
    loop_close_handle(*timer);
    *timer = NULL;
}

static void on_poll(uv_poll_t *handle, int status, int events)
{
    const struct watch *watch = (struct watch *)handle;
    watch->callback(watch->fd, status < 0 ? watch->events : events, handle->data);
}

static void on_poll_fallback(uv_timer_t *handle)
{
    const struct watch *watch = (struct watch *)handle;
    uv_stop(handle->loop);
    watch->callback(watch->fd, watch->events, handle->data);
}

static bool can_be_watched(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
#ifdef __APPLE__
    if (S_ISFIFO(status.st_mode)) /* kqueue does not report that its last writer has closed it */
        return false;
#endif
    return !S_ISREG(status.st_mode);
}

struct watch *watch_open(uv_loop_t *loop, int fd, watch_callback *callback, void *context)
{
    struct watch *watch = mem_alloc(sizeof(*watch));
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    int result = can_be_watched(fd) ? uv_poll_init(loop, &watch->handle.poll, fd)
                                    : uv_timer_init(loop, &watch->handle.timer);
    if (result != 0)
        log_fatal("cannot watch descriptor %d: %s", fd, uv_strerror(result));
    uv_handle_set_data((uv_handle_t *)watch, context);
    watch->callback = callback;
    watch->fd = fd;
    return watch;
}

void watch_for(struct watch *watch, int events)
{
    watch->events = events;
    if (uv_handle_get_type((uv_handle_t *)watch) == UV_POLL)
        uv_poll_start(&watch->handle.poll, events, on_poll);
    else
        uv_timer_start(&watch->handle.timer, on_poll_fallback, POLL_FALLBACK_INTERVAL,
                       POLL_FALLBACK_INTERVAL);
}

void watch_close(struct watch **watch)
{
    loop_close_handle(*watch);
    *watch = NULL;
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
    (void)signal_number;
    ((struct signal_watch *)handle)->callback(handle->data);
}

struct signal_watch *signal_watch_open(uv_loop_t *loop, int signal_number, loop_callback *callback,
                                       void *context)
{
    struct signal_watch *watch = mem_alloc(sizeof(*watch));
    uv_signal_init(loop, &watch->handle);
    watch->handle.data = context;
    watch->callback = callback;
    uv_signal_start(&watch->handle, on_signal, signal_number);
    uv_unref((uv_handle_t *)&watch->handle);
    return watch;
}

void signal_watch_close(struct signal_watch **watch)
{
    loop_close_handle(*watch);
    *watch = NULL;
}

static void work_on_task(uv_work_t *request)
{
    ((struct task *)request)->work(request->data);
}

static void end_task(uv_work_t *request, int status)
{
    (void)status;
    ((struct task *)request)->done(request->data);
    free(request);
}

void loop_run_task(uv_loop_t *loop, loop_callback *work, loop_callback *done, void *context)
{
    struct task *task = mem_alloc(sizeof(*task));
    task->request.data = context;
    task->work = work;
    task->done = done;
    uv_queue_work(loop, &task->request, work_on_task, end_task);
}

void loop_drain(uv_loop_t *loop)
{
    while (uv_run(loop, UV_RUN_DEFAULT))
        continue;
}

static void do_nothing(void *context)
{
    (void)context;
}

static void count_children(uv_handle_t *handle, void *count)
{
    *(int *)count += handle->type == UV_PROCESS;
}

/*
 * Killed children do not keep the loop running, so this waits for them. The wait is limited because
 * a process that is stuck in a driver never exits.
 */
static void reap_children(uv_loop_t *loop)
{
    for (int waited = 0; waited < REAP_WAIT; waited += REAP_INTERVAL) {
        int count = 0;
        uv_walk(loop, count_children, &count);
        if (!count)
            return;
        struct timer *timer = timer_open(loop, do_nothing, NULL);
        timer_start(timer, REAP_INTERVAL);
        loop_drain(loop);
        timer_close(&timer);
        loop_drain(loop);
    }
}

void loop_finish(uv_loop_t *loop)
{
    loop_drain(loop);
    reap_children(loop);
    uv_loop_close(loop);
}
