/*
 * Threads that take tasks from one queue. They are separate from libuv's pool and from each other,
 * so that one kind of slow work cannot delay another kind. Call these on the loop's thread.
 */
#pragma once

#include "common/os/loop.h"
#include "common/util/vec.h"

struct workers_config {
    /* On a worker's thread: one task or, for a greedy role, all that were waiting, in order. */
    void (*work)(void *state, const struct vec *tasks);
    /* On the loop's thread, for each task after its work. */
    void (*done)(void *task);
    bool batched;
    bool low_priority; /* on Linux, the threads yield the CPU to the program's other threads */
};

/* Starts count threads. states is NULL, or the caller's array with an element for each thread. */
struct workers *workers_start(uv_loop_t *loop, const struct workers_config *role, size_t count,
                              void *states, size_t state_size);
void workers_submit(struct workers *workers, void *task);

/* Workers whose tasks are callbacks, as those of loop_run_task() are. */
struct workers *workers_start_pool(uv_loop_t *loop, size_t count, bool low_priority);
void workers_run(struct workers *pool, loop_callback *work, loop_callback *done, void *context);

/* How many tasks are given and not done. Takes NULL, as workers_stop() does. */
size_t workers_pending(const struct workers *workers);
/* None may be pending. */
void workers_stop(struct workers *workers);
