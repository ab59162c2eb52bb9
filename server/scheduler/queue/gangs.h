/*
 * Within server/scheduler: jobs that need several devices of one kind on one host.
 *
 * Small jobs would take each device as it came free, for ever. So when such a job has the best
 * claim on a device and the others are in use, it reserves them all and they drain. It has one
 * reservation at most, and gives that up if enough devices are free elsewhere first.
 */
#pragma once

#include "server/scheduler/queue/queue_index.h"

/* How many devices, up to limit, could ever make a gang with this one, itself included. */
int64_t gangs_size(const struct pool *pool, const struct device *device, int64_t limit);

/* The first of the group that could ever make a gang of that size, or NULL. */
struct device *gangs_find_able(const struct group *group, int64_t size);

/* How many devices of a gang around this free one the job would wait for; -1 if it would not. */
int64_t gangs_wait(const struct job *job, struct device *device);
/* Only where gangs_wait() allows it. */
void gangs_reserve(struct scheduler *scheduler, struct job *job, struct device *device);
void gangs_release(struct scheduler *scheduler, struct job *job);

/* A job whose reserved devices are all free, or NULL. Drops reservations that cannot be filled. */
struct job *gangs_find_ready(struct scheduler *scheduler);
