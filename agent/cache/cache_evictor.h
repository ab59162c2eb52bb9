/* Keeps one shelf under its cap, off the loop's thread and in a small share of the time. */
#pragma once

#include "agent/cache/lru_dir.h"
#include "agent/os/job_user.h"
#include "common/os/loop.h"

/* Start with the loop and the shelf's folder and cap. */
struct cache_evictor {
    uv_loop_t *loop;
    struct lru_dir lru_dir;
    const struct job_user *user; /* to whom the shelf is lent, or NULL */
    struct timer *timer;
    bool busy; /* trimming, or resting after it */
    bool wanted;
    bool emptying; /* the trim under way ignores the cap */
    int64_t started;
};

/* The shelf may have grown, or something on it may have come free. */
void cache_evictor_request(struct cache_evictor *trimmer);
/* Drops all that is not in use, unless it is busy. */
void cache_evictor_evict_all(struct cache_evictor *trimmer);
/* Let the loop finish after this, and then free the shelf. */
void cache_evictor_stop(struct cache_evictor *trimmer);
