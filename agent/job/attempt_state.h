/*
 * The agent's half of the long poll: what it holds, and what to do about each event. It does no
 * I/O; an event goes in and the things to do come out.
 *
 *              prepared            ended             settled
 *   PREPARING ─────────▶ RUNNING ─────────▶ ENDED ───────────▶ (gone)
 *     │   │                 │ unwanted       ▲ ▲
 *     │   │                 ▼        ended   │ │
 *     │   │              STOPPING ───────────┘ │
 *     │   └────────────────────────────────────┘ ended: it could not be started
 *     └──▶ (gone)  unwanted
 */
#pragma once

#include "common/git/commit_id.h"
#include "common/protocol/sync.h"

struct attempt_record {
    char *token;
    struct strings devices; /* their keys; the caller adds any beyond the first */
    enum attempt_phase state;
    char commit[COMMIT_ID_SIZE]; /* the caller sets it once git has checked one out */
    void *owner;                 /* the caller's */
};

/* A zeroed struct is empty. */
struct attempt_table {
    struct vec all;
};

enum attempt_event {
    EVENT_PREPARED, /* its source is here, and its device is fit */
    EVENT_ENDED,    /* its processes are gone, and its device has been looked at */
    EVENT_UNWANTED, /* the server does not want it */
    EVENT_SETTLED,  /* the server has accepted or refused its outcome, for good */
};

/* As bits. An event that does not apply in a state gives none. */
enum attempt_action {
    ACTION_LAUNCH = 1 << 0,
    ACTION_STOP = 1 << 1,
    ACTION_FINISH = 1 << 2, /* send the outcome */
    ACTION_DROP = 1 << 3,   /* remove all trace, and call attempt_state_remove() */
    ACTION_POLL = 1 << 4,   /* the server may think its device is in use: tell it now */
};

struct attempt_record *attempt_state_add(struct attempt_table *attempt_table, const char *token, const char *device,
                             enum attempt_phase state);
void attempt_state_remove(struct attempt_table *attempt_table, struct attempt_record *holding);

unsigned attempt_state_step(struct attempt_record *holding, enum attempt_event event);

/* Fills poll->held, which the caller frees. */
void attempt_state_describe(const struct attempt_table *attempt_table, struct legacy_sync_poll *poll);

/*
 * Compares with the reply to the newest poll; older replies must not be given. Lists the holdings
 * that it leaves out, and the assignments (JSON) in it that are not held.
 */
void attempt_state_compare(const struct attempt_table *attempt_table, const json_t *reply, struct vec *unwanted,
                      struct vec *assignments);
