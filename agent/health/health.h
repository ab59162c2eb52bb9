/*
 * Whether a device may be given jobs, and when to look at it next. It does no I/O: readings, the
 * results of canaries and the time go in. A reading is a line from `ci-probe sense`, or NULL.
 *
 *                 passes                 its memory is taken
 *    CHECKING ────────────▶ FIT ◀──────────────────────────────▶ HELD
 *       │  ▲                │ ▲          and is given back
 *       │  └────────────────┤ │ passes, after its probation
 *       │    new driver     ▼ │
 *       └────────────────▶ SICK          fails, a hardware fault, or a process that will not die
 *
 * Nothing here knows how a job's tests went, so failing tests cannot fence a device.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/protocol/sync.h"

struct health_policy {
    int64_t check_every; /* between the canaries of an idle device */
    int64_t held_above;  /* percent of an idle device's memory that others may use */
};

/* What its sensor has against a device, by what would clear that. */
enum sensed_fault {
    SENSED_NOTHING,
    SENSED_FAULT, /* any reading without it */
    SENSED_ECC,   /* a reading that has the count of errors */
    SENSED_XID,   /* a reload of the driver; an Xid is told once, and no later reading has it */
};

struct health {
    const struct health_policy *policy;
    enum health_state state;
    char *reason; /* a sentence; NULL while it is fit */
    int64_t look_due;
    int64_t canary_due;
    bool owes_canary; /* it cannot be fit before one has run */
    int failures;     /* in this spell of sickness */
    int spells;       /* of sickness since a job last went well */

    bool failed_canary; /* it stays sick until one passes */
    enum sensed_fault sensed;
    int64_t proven_at; /* when passing canaries will outweigh what was sensed; 0 before the first */
    bool filled;       /* the last reading of its memory was over the policy's limit */
    int64_t leak_limit; /* held until the memory in use is at most this; 0 if nothing leaked */
};

enum canary_result {
    CANARY_PASSED,
    CANARY_FAILED,
    CANARY_NO_MEMORY,
    CANARY_IMPOSSIBLE, /* its driver has no way to run one, which says nothing either way */
};

/* A device that is seen for the first time. */
void health_start(struct health *health, const struct health_policy *policy, int64_t now);
void health_free(struct health *health);
/* What keeps it out of service, for the caller to release; NULL if nothing does. */
json_t *health_save(const struct health *health);
/* After health_start(). Returns false if saved is NULL or damaged. */
bool health_restore(struct health *health, const json_t *saved);

/* Asks for a canary now, and for no job before it. A sick device stays sick until then. */
void health_doubt(struct health *health, int64_t now);
/* An operator says that it is mended: the same, with all that is held against it forgotten. */
void health_pardon(struct health *health, int64_t now);
void health_fence(struct health *health, const char *reason, int64_t now);
void health_note_reload(struct health *health);
/* Holds it until a reading shows at most limit bytes in use. */
void health_note_leak(struct health *health, int64_t job_id, int64_t leaked, int64_t limit,
                      int64_t now);

/* A reading while no job has the device. Returns whether a canary could tell anything more. */
bool health_take_reading(struct health *health, const json_t *reading, int64_t now);
/* A reading while a job has it, in which only a fault counts. */
void health_take_sample(struct health *health, const json_t *reading, int64_t now);
/* The canary's result and its sentence, with a reading from just after it. */
void health_take_canary(struct health *health, enum canary_result result, const char *reason,
                        const json_t *reading, int64_t now);
/* A job passed on it, which is as good as a canary. */
void health_note_good_job(struct health *health, int64_t now);
