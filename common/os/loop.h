/*
 * Wrappers for libuv's timers, descriptor watches and signals. Each can be closed at any time, even
 * from its own callback, and then frees itself. Everything runs on the loop's thread, except the
 * work of a task.
 */
#pragma once

#include <stdint.h>
#include <uv.h>

typedef void loop_callback(void *context);

struct timer *timer_open(uv_loop_t *loop, loop_callback *callback, void *context);
/*
 * Schedules one call, and cancels any earlier one. After the call, uv_run() returns without waiting
 * for I/O.
 */
void timer_start(struct timer *timer, int64_t delay);
void timer_stop(struct timer *timer);
/* Closes the timer and sets *timer to NULL. Does nothing if it is NULL already. */
void timer_close(struct timer **timer);

/* events contains UV_READABLE or UV_WRITABLE. After an error it contains all requested events. */
typedef void watch_callback(int fd, int events, void *context);

/*
 * Makes fd non-blocking. Close the watch before closing fd. If the system cannot poll fd (a regular
 * file, or a FIFO on macOS), the callback is called at short intervals whether fd is ready or not.
 */
struct watch *watch_open(uv_loop_t *loop, int fd, watch_callback *callback, void *context);
void watch_for(struct watch *watch, int events);
void watch_close(struct watch **watch);

/* Calls the callback on each delivery of a signal. The watch does not keep the loop running. */
struct signal_watch *signal_watch_open(uv_loop_t *loop, int signal_number, loop_callback *callback,
                                       void *context);
void signal_watch_close(struct signal_watch **watch);

/* Closes and frees a libuv handle that came from malloc. NULL is ignored. */
void loop_close_handle(void *object);

/* Calls work on libuv's thread pool, then done on the loop's thread. */
void loop_run_task(uv_loop_t *loop, loop_callback *work, loop_callback *done, void *context);

/* Runs the loop until it has nothing left to wait for. */
void loop_drain(uv_loop_t *loop);
/* Waits for closed handles to be freed and killed children to exit, then closes the loop. */
void loop_finish(uv_loop_t *loop);
