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

struct holding {
    char *token;
    struct strings devices; /* their keys; the caller adds any beyond the first */
    enum attempt_phase state;
    char commit[COMMIT_ID_SIZE]; /* the caller sets it once git has checked one out */
    void *owner;                 /* the caller's */
};

/* A zeroed struct is empty. */
struct holdings {
    struct vec all;
};

enum holding_event {
    EVENT_PREPARED, /* its source is here, and its device is fit */
    EVENT_ENDED,    /* its processes are gone, and its device has been looked at */
    EVENT_UNWANTED, /* the server does not want it */
    EVENT_SETTLED,  /* the server has accepted or refused its outcome, for good */
};

/* As bits. An event that does not apply in a state gives none. */
enum holding_action {
    ACTION_LAUNCH = 1 << 0,
    ACTION_STOP = 1 << 1,
    ACTION_FINISH = 1 << 2, /* send the outcome */
    ACTION_DROP = 1 << 3,   /* remove all trace, and call holdings_remove() */
    ACTION_POLL = 1 << 4,   /* the server may think its device is in use: tell it now */
};

struct holding *holdings_add(struct holdings *holdings, const char *token, const char *device,
                             enum attempt_phase state);
void holdings_remove(struct holdings *holdings, struct holding *holding);

unsigned holding_step(struct holding *holding, enum holding_event event);

/* Fills poll->held, which the caller frees. */
void holdings_describe(const struct holdings *holdings, struct legacy_sync_poll *poll);

/*
 * Compares with the reply to the newest poll; older replies must not be given. Lists the holdings
 * that it leaves out, and the assignments (JSON) in it that are not held.
 */
void holdings_compare(const struct holdings *holdings, const json_t *reply, struct vec *unwanted,
                      struct vec *assignments);
