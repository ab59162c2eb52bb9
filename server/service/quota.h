/* Bounds on what callers can make the scheduler keep in memory: open work, hosts and devices. */
#pragma once

#include "server/scheduler/scheduler.h"

struct quota_limits {
    int64_t open_jobs;
    int64_t open_bytes; /* of the job files of open runs */
    int64_t hosts;      /* for each enrolment token */
    int64_t devices;
};

/* Zeroed, but for its limits, it is empty. */
struct quota {
    struct quota_limits limits;
    int64_t open_bytes;
    struct map sizes; /* of open runs, by id */
};

/* Counts the runs that were loaded. */
void quota_start(struct quota *quota, const struct scheduler *scheduler);
/* For each run that has changed. */
void quota_update_run(struct quota *quota, const struct run *run);
void quota_free(struct quota *quota);

/* Whether there is room for another run. The last one to get in may overshoot. */
bool quota_check_queue(const struct quota *quota, const struct scheduler *scheduler,
                       struct error *error);
/* How near the queue is to the nearer of its limits, which is 1. */
double quota_queue_fill(const struct quota *quota, const struct scheduler *scheduler);
/* inventory may be NULL. */
bool quota_check_inventory(const struct quota *quota, const struct scheduler *scheduler,
                           const struct host *host, const json_t *inventory, struct error *error);
