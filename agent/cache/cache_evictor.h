/* Keeps one shelf under its cap, off the loop's thread and in a small share of the time. */
#pragma once

#include "agent/cache/lru_dir.h"
#include "agent/sandbox/job_user.h"
#include "common/os/loop.h"

/* Start with the loop and the shelf's folder and cap. */
struct trimmer {
    uv_loop_t *loop;
    struct shelf shelf;
    const struct job_user *user; /* to whom the shelf is lent, or NULL */
    struct timer *timer;
    bool busy; /* trimming, or resting after it */
    bool wanted;
    bool emptying; /* the trim under way ignores the cap */
    int64_t started;
};

/* The shelf may have grown, or something on it may have come free. */
void trimmer_request(struct trimmer *trimmer);
/* Drops all that is not in use, unless it is busy. */
void trimmer_empty(struct trimmer *trimmer);
/* Let the loop finish after this, and then free the shelf. */
void trimmer_stop(struct trimmer *trimmer);
