/*
 * libuv's timers, descriptor watches and signals, as objects that can be closed and forgotten, even
 * from their own callbacks. Everything here runs on the loop's thread, but for a task's work.
 */
#pragma once

#include <stdint.h>
#include <uv.h>

typedef void loop_callback(void *context);

struct timer *timer_open(uv_loop_t *loop, loop_callback *callback, void *context);
/* Fires once, replacing any earlier start. uv_run() then returns without waiting for input. */
void timer_start(struct timer *timer, int64_t delay);
void timer_stop(struct timer *timer);
/* Sets *timer to NULL, which it may be already. */
void timer_close(struct timer **timer);

/* events holds UV_READABLE and the like; on an error it holds all that were asked for. */
typedef void watch_callback(int fd, int events, void *context);

/*
 * Makes fd non-blocking. Close the watch before the descriptor. One that the system cannot watch, a
 * file or on macOS a FIFO, is reported at short intervals whether it is ready or not.
 */
struct watch *watch_open(uv_loop_t *loop, int fd, watch_callback *callback, void *context);
void watch_for(struct watch *watch, int events);
void watch_close(struct watch **watch);

/* Does not keep the loop running. */
struct signal_watch *signal_watch_open(uv_loop_t *loop, int signal_number, loop_callback *callback, void *context);
void signal_watch_close(struct signal_watch **trap);

/* Closes and frees a handle of libuv's that came from malloc, unless it is NULL. */
void loop_close_handle(void *object);

/* Calls work on libuv's thread pool, then done on the loop's thread. */
void loop_run_task(uv_loop_t *loop, loop_callback *work, loop_callback *done, void *context);

/* Runs the loop until it has nothing left to wait for. */
void loop_drain(uv_loop_t *loop);
/* Runs the loop until all that was closed is freed and killed children have gone, then closes it.
 */
void loop_finish(uv_loop_t *loop);
