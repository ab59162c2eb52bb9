/*
 * The agent's long poll. It says all that the agent holds; the reply is all that it should hold.
 *
 *   poll   {"start": ID, "generation": N, "sequence": N, "held": [held], "health": {KEY: health},
 *           "inventory_digest": D, "inventory": {...},
 *           "leaving": true, "finishing": true, "one_job": true, "time_left_ms": N}
 *   reply  {"inventory_digest": D, "attempts": [{"token": T, "assignment": {...}}],
 *           "devices": {KEY: {"resting": true, "resumes": N}}, "finish": true}
 *   health {"state": S, "reason": TEXT, "readings": {"memory_used", "temperature", ...}}
 *
 * A device with no health is fit. One that rests is an operator's, and gets no canary; the end
 * of its rest asks for a fresh check, and a change in its count of resumes for a pardon as well.
 *
 * "finish" says that no attempt will follow those listed, but for their reruns.
 *
 * The inventory is sent only while the server's digest differs, and an assignment only for an
 * attempt that the poll did not list. Unknown fields are ignored on both sides.
 */
#pragma once

#include "common/util/json.h"
#include "common/util/units.h"

#define SYNC_TOKEN_HEADER "CI-Farm-Attempt-Token"
#define SYNC_LIFETIME_LIMIT (366 * DAY)

enum attempt_phase {
    PHASE_PREPARING, /* nothing has run yet */
    PHASE_RUNNING,
    PHASE_STOPPING, /* told to end; its processes may still be there */
    PHASE_ENDED,    /* its processes are gone; the result is on its way */
};
extern const char *const ATTEMPT_PHASE_NAMES[];

enum health_state {
    HEALTH_OK,
    HEALTH_CHECKING, /* it awaits its canary */
    HEALTH_UNAVAILABLE,     /* something that is no job has its memory */
    HEALTH_QUARANTINED,
};

extern const char *const HEALTH_STATE_NAMES[];

/* An attempt with several devices has an entry for each. */
struct sync_held {
    const char *token;
    enum attempt_phase state;
    const char *device; /* the key */
    const char *commit; /* that git checked out for it; NULL until then */
};

/* Its pointers borrow from the JSON that it was read from, or from whoever filled it in. */
struct legacy_sync_poll {
    const char *start;  /* random, new each time that the agent starts */
    int64_t generation; /* rises with each start; 0 if unknown */
    int64_t sequence;   /* rises with each poll of one start */
    bool leaving;       /* the agent is stopping: give it nothing new */
    bool finishing;     /* it stops once its jobs are done */
    bool one_job;       /* it is finishing as soon as it has one */
    int64_t time_left;  /* of its lifetime; 0 if that has no end */
    struct sync_held *held;
    size_t held_count;
    json_t *health; /* or NULL */
    const char *inventory_digest;
    /* {"devices": [{"key", "aliases", "slots", "attrs"}], "problems", "serial"}, or NULL */
    json_t *inventory;
};

json_t *legacy_sync_poll_to_json(const struct legacy_sync_poll *poll);
/* Whatever the result, the caller frees poll->held. */
bool legacy_sync_poll_from_json(struct legacy_sync_poll *poll, const json_t *json, struct error *error);
