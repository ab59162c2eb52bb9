/*
 * What has happened since the server started, by project and by model of device. On the loop's
 * thread. Users choose those names, so only the first hundred of each get a tally of their own, and
 * the rest share one.
 */
#pragma once

#include "common/util/histogram.h"
#include "server/scheduler/scheduler.h"

#define COUNTERS_STATE_COUNT 8
extern const char *const COUNTERS_DEVICE_STATES[COUNTERS_STATE_COUNT + 1];

struct counter_set {
    char *labels;                            /* as Prometheus has them */
    int64_t verdicts[VERDICT_CANCELLED + 1]; /* of a project's runs, or a model's attempts */
    struct counts tests;
    struct histogram waits; /* a model's */

    /* As of the last counters_update_gauges(). */
    struct gauges {
        int64_t queued, running, longest_wait; /* a project's */
        int64_t states[COUNTERS_STATE_COUNT];  /* of a model's devices */
    } gauges;
};

struct counter_table {
    struct map by_labels;
    struct vec all; /* of struct counter_set, in the order of their coming */
};

struct counters {
    struct counter_table projects;
    struct counter_table models;
    struct vec devices; /* by device: its model's tally, which is slow to find by name */
    int64_t last_attempt_id;
};

/* On a zeroed struct, once the farm is loaded. */
void counters_start(struct counters *counters, const struct scheduler *scheduler);
void counters_free(struct counters *counters);

void counters_record_effects(struct counters *counters, const struct scheduler_effects *effects);
/* What a job that is done adds to the pass rates. */
void counters_record_tests(struct counters *counters, const struct attempt *attempt,
                           const struct counts *counts);
/* Looks once at each device and each job of an open run. */
void counters_update_gauges(struct counters *counters, const struct scheduler *scheduler,
                            struct instant now);
