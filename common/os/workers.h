/*
 * A pool of threads that take tasks from one queue. Each pool is separate from the others and from
 * libuv's, so that one kind of slow work cannot delay another. Call these functions on the loop's
 * thread.
 */
#pragma once

#include "common/os/loop.h"
#include "common/util/vec.h"

struct workers_config {
    /* Runs on a worker thread with one task or, if batched, with all waiting tasks in order. */
    void (*work)(void *state, const struct vec *tasks);
    /* Runs on the loop's thread for each task, after its work. */
    void (*done)(void *task);
    bool batched;
    bool low_priority; /* on Linux, the threads yield the CPU to the program's other threads */
};

/* Starts count threads. states is NULL, or the caller's array with an element for each thread. */
struct workers *workers_start(uv_loop_t *loop, const struct workers_config *config, size_t count,
                              void *states, size_t state_size);
void workers_submit(struct workers *workers, void *task);

/* Starts a pool whose tasks are callbacks, like those of loop_run_task(). */
struct workers *workers_start_pool(uv_loop_t *loop, size_t count, bool low_priority);
void workers_run(struct workers *pool, loop_callback *work, loop_callback *done, void *context);

/* Returns the number of tasks that were submitted and are not done, or 0 if workers is NULL. */
size_t workers_pending(const struct workers *workers);
/* Joins the threads and frees the pool. No task may be pending. NULL is ignored. */
void workers_stop(struct workers *workers);
