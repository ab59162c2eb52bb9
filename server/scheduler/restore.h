/*
 * Rebuilds the scheduler from the database. A restart has these steps:
 *
 * 1. The database restores hosts, devices, open runs, their jobs and open attempts, in that order
 *    and each by ascending id. If a row cannot be read, the server does not start. Changes that
 *    were not committed before a crash are lost, but no user or agent was told of them.
 * 2. restore_finish() puts the waiting jobs back in the index and schedules the ends of holds. The
 *    time that the server was down counts toward both. Each host with attempts gets a new lease.
 * 3. Every host is offline until its agent polls. An attempt that the poll lists carries on, and
 *    one that it does not list is sent again.
 * 4. If an agent does not poll before its lease expires, its attempts are infrastructure errors.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/*
 * Each of these takes ownership of a struct from mem_alloc() whose saved fields are filled in. pool
 * is the name of the host's elastic pool, or NULL.
 */
void restore_host(struct scheduler *scheduler, struct host *host, const char *pool);
void restore_device(struct scheduler *scheduler, struct device *device);
void restore_run(struct scheduler *scheduler, struct run *run);
void restore_job(struct scheduler *scheduler, struct job *job);
void restore_attempt(struct scheduler *scheduler, struct attempt *attempt, const char *project);

void restore_finish(struct scheduler *scheduler, int64_t last_id, int64_t last_attempt_id,
                    struct instant now);
