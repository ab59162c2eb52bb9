/*
 * Ends what is left of a job whose supervisor and launcher were both killed. Nobody is the parent
 * of those processes any more, so they are known by a HOME or TMPDIR in the job's workspace.
 */
#pragma once

#include "common/os/loop.h"

struct sweep;

/* Calls done later, once they are gone or given up on, and then frees itself. */
struct sweep *sweep_start(uv_loop_t *loop, const char *workspace, loop_callback *done,
                          void *context);
/* It goes on, but does not call done. Takes NULL. */
void sweep_forget(struct sweep *sweep);
