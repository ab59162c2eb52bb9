/*
 * Within server/scheduler: which of a group's free devices a job takes.
 *
 * Turns are kept for each task, which is one shard of one project's suite. With one order for all,
 * two suites on two cards would each keep to its own card, and the cards' rates would never
 * compare.
 */
#pragma once

#include "server/scheduler/queue/queue_index.h"

/* Whether a job would take the free device. After a lab fault it goes elsewhere if it can. */
bool turns_accepts(const struct scheduler *scheduler, const struct job *job, struct device *device);
/* Whether a host of the group, other than the one excluded or NULL, could run the job in time. */
bool turns_has_other_host(const struct scheduler *scheduler, const struct job *job, const struct group *group,
                          const struct host *excluded);
/* The job is in a lane. NULL if no device that it would take is free. */
struct device *turns_choose(const struct scheduler *scheduler, const struct job *job);
/* After the job was granted the device, as device->last_attempt_id. */
void turns_record(const struct job *job, struct device *device);
