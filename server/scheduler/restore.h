/*
 * Rebuilds the scheduler from what was saved: hosts, devices, runs, jobs and attempts, in that
 * order and each by rising id, then farm_restored(). Each call takes over a struct from mem_alloc()
 * whose saved fields are filled in.
 */
#pragma once

#include "server/scheduler/scheduler.h"

/* offer is a name, or NULL. */
void farm_restore_host(struct farm *farm, struct host *host, const char *offer);
void farm_restore_device(struct farm *farm, struct device *device);
void farm_restore_run(struct farm *farm, struct run *run);
void farm_restore_job(struct farm *farm, struct job *job);
void farm_restore_attempt(struct farm *farm, struct attempt *attempt, const char *project);

/* Queues the waiting jobs, and grants a fresh lease to each host that holds an attempt. */
void farm_restored(struct farm *farm, int64_t last_id, int64_t last_attempt_id, struct instant now);
