/*
 * Removes the spool and the workspace of an attempt, which have the same name. The work is done on
 * another thread, because a large tree could block the event loop for longer than a lease.
 */
#pragma once

#include "agent/job/prepare.h"
#include "common/os/loop.h"

void job_dirs_remove(uv_loop_t *loop, const struct run_settings *run, const char *name);
/* Removes every spool and workspace whose name is not in `kept`. */
void job_dirs_remove_others(uv_loop_t *loop, const struct run_settings *run,
                            const struct strings *kept);
