/*
 * Handles jobs that fail because their host lacks a command, a module or a library.
 *
 * Such a job fails immediately, so its host would be the first to become free again and would take
 * most of a suite's jobs. The run therefore remembers the host, the suite's waiting jobs avoid it,
 * and the job is tried on another host of its group. If no host is left to try, the job fails.
 *
 * The hosts are not saved. After the server restarts, the next failure finds each one again.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/* Whether a missing tool is the only visible cause of an attempt's failure. */
bool missing_tools_caused(const struct outcome *outcome, const struct results *results);
/* Remembers the host of a job's attempt. Returns whether the job should try another host. */
bool missing_tools_record(struct scheduler *scheduler, const struct job *job,
                          const struct attempt *attempt);
void missing_tools_free(struct run *run);
