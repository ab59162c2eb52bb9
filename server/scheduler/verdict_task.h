/*
 * Computes the verdict of a large result on a worker thread, since the time grows with the number
 * of tests. Only verdict_task_run() and verdict_task_free() may be called on that thread.
 */
#pragma once

#include "server/scheduler/scheduler.h"
#include "server/scheduler/verdict/verdict.h"

struct verdict_task {
    struct run *run; /* it owns the suite, so the task keeps a reference until verdict_task_end() */
    const struct suite_spec *suite;
    struct attributes attrs;   /* a copy of the device's */
    struct rerun_state *rerun; /* NULL unless the attempt is a rerun */
    struct verdict_result verdict;
    struct counts counts;
};

/* The attempt must still have its job. The task borrows job->rerun until verdict_task_end(). */
void verdict_task_begin(struct verdict_task *task, struct attempt *attempt);
/* Computes the verdict, and changes the results as scheduler_finish() would. */
void verdict_task_run(struct verdict_task *task, const struct outcome *outcome,
                      struct results *results);
/* attempt is NULL if it was closed while the task ran. */
void verdict_task_end(struct verdict_task *task, struct attempt *attempt);
/*
 * Replaces scheduler_finish() for an attempt that still has its job. If a rerun follows, it takes
 * ownership of the results, and leaves the caller's struct empty.
 */
void verdict_task_finish(struct verdict_task *task, struct scheduler *scheduler,
                         struct attempt *attempt, const struct outcome *outcome,
                         struct results *results, struct instant now);
void verdict_task_free(struct verdict_task *task);
