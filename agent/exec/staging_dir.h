/*
 * Within the supervisor, whose current folder is the spool. The job user may not enter a spool, so
 * each step that would is given a desk in its place: a new folder in the workspace, with copies of
 * the files that the step reads. What the step may write is copied back, and nothing else.
 *
 * Without a job user there is no desk, and both calls do nothing.
 */
#pragma once

#include "agent/job/plan.h"

/* step is a verb of ci-workspace, or BUILTIN_SELFTEST. */
bool desk_lay(const struct plan *plan, const char *step, struct error *error);
/* Once the step's processes are gone. Removes the desk. */
bool desk_clear(const struct plan *plan, const char *step, struct error *error);
