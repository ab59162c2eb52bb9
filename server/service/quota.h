/* Limits what clients can make the scheduler keep in memory: open runs, hosts and devices. */
#pragma once

#include "server/scheduler/scheduler.h"

struct quota_limits {
    int64_t open_jobs;
    int64_t open_bytes; /* the total size of the job files of open runs */
    int64_t hosts;      /* per enrollment token */
    int64_t devices;
};

/* To initialize it, zero it and set the limits. */
struct quota {
    struct quota_limits limits;
    int64_t open_bytes;
    struct map sizes; /* the job file size of each open run, by run id */
};

/* Counts the open runs that were loaded from the database. */
void quota_start(struct quota *quota, const struct scheduler *scheduler);
/* Call this for each run that has changed. */
void quota_update_run(struct quota *quota, const struct run *run);
void quota_free(struct quota *quota);

/* Fails if the queue is full. The last run that is accepted may take the total past a limit. */
bool quota_check_queue(const struct quota *quota, const struct scheduler *scheduler,
                       struct error *error);
/* Returns the used fraction of the job or size limit, whichever is higher. 1 means full. */
double quota_queue_fill(const struct quota *quota, const struct scheduler *scheduler);
/* Fails if a host's inventory is too large or adds too many devices. inventory may be NULL. */
bool quota_check_inventory(const struct quota *quota, const struct scheduler *scheduler,
                           const struct host *host, const json_t *inventory, struct error *error);
