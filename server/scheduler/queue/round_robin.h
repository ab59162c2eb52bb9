/*
 * Chooses which of a group's free devices a job takes.
 *
 * The round robin is kept per task, which is one shard of one project's suite. With a single
 * rotation for all jobs, two suites on two GPUs would each stay on one GPU, and the pass rates of
 * the two GPUs could never be compared.
 */
#pragma once

#include "server/scheduler/queue/queue_index.h"

/* Returns why a waiting job would not take this free device, or NULL if it would. */
const char *round_robin_why_rejected(const struct scheduler *scheduler, const struct job *job,
                                     struct device *device);
/* Whether any host of the group, other than excluded, could run the job. excluded may be NULL. */
bool round_robin_has_other_host(const struct scheduler *scheduler, const struct job *job,
                                const struct group *group, const struct host *excluded);
/* Returns the best free device for a job that is in a queue, or NULL if it accepts none. */
struct device *round_robin_choose(const struct scheduler *scheduler, const struct job *job);
/* Records that the device's last attempt is for this job's task. */
void round_robin_record(const struct job *job, struct device *device);
