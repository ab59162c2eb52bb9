/*
 * Rebuilds the scheduler from what was saved: hosts, devices, runs, jobs and attempts, in that
 * order and each by rising id, then restore_finish(). Each call takes over a struct from mem_alloc()
 * whose saved fields are filled in.
 */
#pragma once

#include "server/scheduler/scheduler.h"

/* offer is a name, or NULL. */
void restore_host(struct scheduler *scheduler, struct host *host, const char *offer);
void restore_device(struct scheduler *scheduler, struct device *device);
void restore_run(struct scheduler *scheduler, struct run *run);
void restore_job(struct scheduler *scheduler, struct job *job);
void restore_attempt(struct scheduler *scheduler, struct attempt *attempt, const char *project);

/* Queues the waiting jobs, and grants a fresh lease to each host that holds an attempt. */
void restore_finish(struct scheduler *scheduler, int64_t last_id, int64_t last_attempt_id, struct instant now);
