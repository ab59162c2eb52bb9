/*
 * The agent's floor of free space. Below it the agent empties its caches, holds its devices and
 * takes no new job; running jobs carry on. It returns by itself once there is room. A full
 * process table has the same effects, except that the caches stay.
 */
#pragma once

#include "agent/cache/cache_evictor.h"

#define DISK_GUARD_CACHE_COUNT 3

/* Start with all up to the context filled in. */
struct disk_guard {
    const char *dir;
    int64_t min_free;
    struct cache_evictor
        *caches[DISK_GUARD_CACHE_COUNT]; /* the cheapest to fill again comes first */
    loop_callback *changed;
    void *context;
    const struct job_user *user; /* or NULL */

    struct timer *timer;
    char *reason;                     /* while it is below the floor */
    int64_t emptied;                  /* how many times a cache has been, since then */
    bool is_disk_low;                 /* the reason is the disk, and not the process table */
    struct timespec processes_marked; /* for shortage_was_announced() */
    int64_t processes_short_until;
};

void disk_guard_start(struct disk_guard *disk_guard, uv_loop_t *loop);
/* For the next disk_guard_check(), which otherwise relies on the last second's count. */
void disk_guard_count_processes(struct disk_guard *disk_guard);
/* Looks now. Returns why no job may start, or NULL. */
const char *disk_guard_check(struct disk_guard *disk_guard);
void disk_guard_close(struct disk_guard *disk_guard);
