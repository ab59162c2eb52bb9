/*
 * The attempts' spools and workspaces, which go in pairs of one name. They are removed on another
 * thread, since that can take long enough to cost a lease. A pair whose workspace is as good as new
 * (agent/workspace/workspace.h) is kept for a moment instead, in case another attempt follows.
 */
#pragma once

#include "agent/job/prepare.h"
#include "common/os/loop.h"

/* Start with the loop and the settings. */
struct folders {
    uv_loop_t *loop;
    const struct run_settings *run;
    struct vec spares; /* their names; the first is the oldest */
    struct timer *timer;
    bool closed;
};

/* Makes the spool of that name, and perhaps its workspace too. */
bool folders_make(struct folders *folders, const char *name, struct error *error);
/* Does away with both. */
void folders_drop(struct folders *folders, const char *name, bool is_untouched);
/* Removes all pairs, and halves of pairs, but for those of these names. */
void folders_drop_others(struct folders *folders, const struct strings *kept);
void folders_close(struct folders *folders);
