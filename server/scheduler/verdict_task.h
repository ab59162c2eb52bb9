/*
 * Computes the verdict of a large result on another thread, since that takes time for each test.
 * Only verdict_task_run() and verdict_task_free() may be called off the scheduler's thread.
 */
#pragma once

#include "server/scheduler/scheduler.h"
#include "server/scheduler/verdict/verdict.h"

struct verdict_task {
    struct run *run; /* referenced until verdict_task_end(), since it owns the suite */
    const struct suite_spec *suite;
    json_t *attrs;
    struct rerun_state *earlier; /* of a rerun; or NULL */
    struct judgement judgement;
    struct counts counts;
};

/* The attempt must have its job. Borrows the job's earlier results until verdict_task_end(). */
void verdict_task_begin(struct verdict_task *task, struct attempt *attempt);
/* Changes the results as scheduler_finish() would. */
void verdict_task_run(struct verdict_task *task, const struct outcome *outcome,
                      struct results *results);
/* The attempt is NULL if it has been closed meanwhile. */
void verdict_task_end(struct verdict_task *task, struct attempt *attempt);
/* In place of scheduler_finish(), for an attempt that still has its job. A rerun takes the results. */
void verdict_task_finish(struct verdict_task *task, struct scheduler *scheduler, struct attempt *attempt,
                         const struct outcome *outcome, struct results *results,
                         struct instant now);
void verdict_task_free(struct verdict_task *task);

/* Drops one of run->references, or frees the run if it has none. It is defined in scheduler.c. */
void scheduler_release_run(void *entity);
