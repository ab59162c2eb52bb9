/* What a device's readings show of one attempt: use, peak memory, a leak, errors. It does no I/O.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/protocol/outcome.h"

/* A zeroed struct knows nothing. */
struct usage {
    bool has_baseline;
    int64_t baseline;   /* memory in use before the attempt */
    int64_t leak_limit; /* the same, with room for what a desktop or a driver adds by itself */
    int64_t idle_processes;
    bool has_gap; /* some reading did not come, so use may have gone unseen */
    bool seen;
    int64_t highest;
    int64_t latest;
    int64_t latest_processes;
    char events[512];
};

/* The reading before the attempt starts, and those after. Either may be NULL. */
void usage_start(struct usage *usage, const json_t *reading);
void usage_add(struct usage *usage, const json_t *reading);
/* Its processes have gone: only the readings from here on can show a leak. */
void usage_end(struct usage *usage);

/* The baseline, for the caller to release; NULL if there is none. */
json_t *usage_save(const struct usage *usage);
/* For an attempt that began under an earlier start of the agent. */
void usage_restore(struct usage *usage, const json_t *saved);

/* By how much the latest reading is above the baseline; 0 if it is back. */
int64_t usage_excess(const struct usage *usage);
/* After the end: whether the excess goes with a new compute process, and so is no leak. */
bool usage_has_outsider(const struct usage *usage);
/* Adds to a report, in which another witness may have said whether the device was used. */
void usage_report(const struct usage *usage, struct device_report *report);
