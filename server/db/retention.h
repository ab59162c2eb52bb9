/*
 * Removes old logs, bundles, passing results, audit entries, triggers and devices' events, a little
 * at a time so that nothing waits for it. Runs, jobs, failures and rates are never removed.
 */
#pragma once

#include "server/api/context.h"

/* Each is 0 for no limit. */
struct retention_rule {
    int64_t age;
    int64_t size;
};

struct retention_settings {
    struct retention_rule logs, bundles, passes, audit, triggers, events;
    int64_t interval;
};

struct retention;

/* trash is a folder of passing files, on the disk that has the logs and bundles. */
struct retention *retention_start(struct server *server, const struct retention_settings *settings,
                                  const char *trash);
/* Starts no more work. Close it once it is not busy. Each takes NULL. */
void retention_stop(struct retention *retention);
bool retention_is_busy(const struct retention *retention);
void retention_close(struct retention *retention);
