/*
 * Within server/scheduler: jobs that fail because their host lacks a command, a module or a
 * library.
 *
 * Such a job fails at once, so its host would be free again first and take most of a suite's jobs.
 * The run therefore remembers the host, the suite's waiting jobs avoid it, and the job is tried on
 * another host of its group. When there is none left to try, the failure is the job's own.
 *
 * The hosts are not saved. After a restart of the server, the next failure finds each one again.
 */
#pragma once

#include "server/scheduler/scheduler.h"

/* Whether a missing tool is the only cause that a failed attempt shows. */
bool missing_tools_caused(const struct outcome *outcome, const struct results *results);

/* Remembers the host of a job's attempt. Returns whether the job should try another host. */
bool missing_tools_record(struct scheduler *scheduler, const struct job *job, const struct attempt *attempt);

/* The hosts that lack a tool of the job's suite, by id; NULL if none is known to. */
const struct map *missing_tools_hosts(const struct job *job);

void missing_tools_free(struct run *run);
