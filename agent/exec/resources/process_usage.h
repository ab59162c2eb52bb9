/* Decides whether a job is the reason that the host cannot start more processes. */
#pragma once

#include "agent/os/processes.h"

/*
 * table is from processes_list(), and limit is the one that was reached. If the supervisor's job is
 * the cause, returns how many processes and threads it has, and otherwise 0. The cause has at least
 * a quarter of the limit, and no other job of the supervisor's parent has more.
 */
int64_t process_usage_if_cause(const struct map *table, int64_t supervisor, int64_t limit);
