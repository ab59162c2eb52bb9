/* Within server/scheduler: holds a job back until the jobs that it needs have passed. */
#pragma once

#include "server/scheduler/scheduler.h"

/*
 * Queues the run's gated jobs whose needs are met, and blocks those whose needs cannot be. Given a
 * job that has just ended, it looks only at those to which that can matter.
 */
void gates_review(struct scheduler *scheduler, struct run *run, const struct job *ended, struct instant now);

/* Why the job could not start given those jobs, for the caller to free; or NULL. */
char *gates_find_block(const struct job *job, const struct vec *jobs);

/* Whether it is optional, or is needed by optional jobs alone; and then the longest they wait. */
bool gates_is_optional(const struct job *job, int64_t *wait);
