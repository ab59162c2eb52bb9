/*
 * What has happened since the server started, by project and by model of device. On the loop's
 * thread. Users choose those names, so only the first hundred of each get a tally of their own, and
 * the rest share one.
 */
#pragma once

#include "common/util/histogram.h"
#include "server/scheduler/scheduler.h"

#define TALLY_STATES 8
extern const char *const TALLY_STATE_NAMES[TALLY_STATES + 1];

struct tally {
    char *labels;                            /* as Prometheus has them */
    int64_t verdicts[VERDICT_CANCELLED + 1]; /* of a project's runs, or a model's attempts */
    struct counts tests;
    struct histogram waits; /* a model's */

    /* As of the last tallies_survey(). */
    struct tally_present {
        int64_t queued, running, longest_wait; /* a project's */
        int64_t states[TALLY_STATES];          /* of a model's devices */
    } present;
};

struct roster {
    struct map by_labels;
    struct vec all; /* of struct tally, in the order of their coming */
};

struct tallies {
    struct roster projects;
    struct roster models;
    struct vec placings; /* by device: its model's tally, which is slow to find by name */
    int64_t last_attempt_id;
};

/* On a zeroed struct, once the farm is loaded. */
void tallies_start(struct tallies *tallies, const struct farm *farm);
void tallies_free(struct tallies *tallies);

void tallies_note_effects(struct tallies *tallies, const struct farm_effects *effects);
/* What a job that is done adds to the pass rates. */
void tallies_note_tests(struct tallies *tallies, const struct attempt *attempt,
                        const struct counts *counts);
/* Looks once at each device and each job of an open run. */
void tallies_survey(struct tallies *tallies, const struct farm *farm, struct instant now);
