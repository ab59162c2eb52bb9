/*
 * Deletes old logs, bundles, passing results, audit entries, triggers and device events. It works
 * in small steps, so that other work does not wait for it. Runs, jobs, failures and pass rates are
 * never deleted.
 */
#pragma once

#include "server/db/store.h"
#include "server/storage/log_queue.h"

/* A limit of 0 means no limit. */
struct retention_rule {
    int64_t age;
    int64_t size;
};

struct retention_settings {
    struct retention_rule logs, bundles, passes, audit, triggers, events;
    int64_t interval;
};

struct retention;

/* The stores that retention reads and deletes from. All pointers are borrowed. */
struct retention_targets {
    const struct scheduler *scheduler;
    struct store *store;
    const struct log_queue *logs;
    const char *blob_dir;
    const char *trash_dir; /* for temporary files, on the same disk as the logs and bundles */
};

struct retention *retention_start(uv_loop_t *loop, const struct retention_targets *targets,
                                  const struct retention_settings *settings);
/* Stops starting new work. Close it once it is not busy. These three functions accept NULL. */
void retention_stop(struct retention *retention);
bool retention_is_busy(const struct retention *retention);
void retention_close(struct retention *retention);
