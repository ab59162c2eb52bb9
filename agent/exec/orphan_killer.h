/*
 * Kills the remaining processes of a job whose supervisor and launcher were both killed. They are
 * not descendants of any agent process, so they are identified by their environment: their HOME or
 * TMPDIR is inside the job's workspace.
 */
#pragma once

#include "common/os/loop.h"

struct orphan_killer;

/*
 * Works on another thread. When the processes are gone, or after a timeout, it calls done on the
 * loop and frees itself.
 */
struct orphan_killer *orphan_killer_start(uv_loop_t *loop, const char *workspace,
                                          loop_callback *done, void *context);
/* Cancels the callback, but not the killing. Accepts NULL. */
void orphan_killer_detach(struct orphan_killer *killer);
