/* Triggers and webhook deliveries on disk. Writes add to the store's current batch. */
#pragma once

#include "server/db/store.h"

/*
 *     PENDING ───▶ STARTED, SKIPPED, INVALID or FAILED
 *      │   ▲
 *      ▼   │ approved
 *      HELD           a fork's
 *
 * One that has ended is pending again when its schedule next comes; when a delivery repeats one
 * that is INVALID or FAILED; and when its run was cancelled by a later one's, in case its branch
 * has gone back to it.
 */
enum trigger_state {
    TRIGGER_PENDING,
    TRIGGER_HELD,
    TRIGGER_STARTED,
    TRIGGER_SKIPPED, /* there is nothing to run */
    TRIGGER_INVALID, /* its job file is */
    TRIGGER_FAILED,  /* its commit could not be fetched */
};

struct stored_trigger {
    const char *project;
    const char *origin;
    const char *branch;
    const char *ref;
    const char *commit; /* NULL for a schedule's, which takes the ref's head */
    const char *key;
    const char *suites; /* a JSON array, or NULL */
    const char *author;
    bool untrusted;
    bool delivered; /* by a webhook */
};

struct trigger_outcome {
    enum trigger_state state;
    const char *note;
    const char *commit; /* these two if it made a run */
    int64_t run_id;
    int64_t not_before; /* if it is still pending */
};

void store_add_trigger(struct store *store, const struct stored_trigger *trigger, int64_t now);
void store_save_trigger_outcome(struct store *store, int64_t id, const struct trigger_outcome *outcome);
/* Ends the pauses of those that are pending. */
void store_reset_trigger_backoff(struct store *store, const char *project);
void store_approve_trigger(struct store *store, int64_t id);
void store_remove_unapproved_triggers(struct store *store, const char *project, const char *branch);

/* A project's last few are kept. id is the forge's own, or NULL. */
void store_add_delivery(struct store *store, const char *project, const char *event, const char *id,
                        const char *outcome, int64_t now);

/*
 * project -> the pending trigger that is due first, with "ref", "suites", "tries", "not_before",
 * "approved", and "pushed" if it is a pull request's and a push has run its commit
 */
store_query query_next_trigger;
/*
 * project, commit, key (an origin) -> {"id", "verdict"}: the run that last set the commit's status
 * and was not cancelled. Pushes and pull requests share one status, and schedules have another.
 */
store_query query_previous_run;
/* project, key (the start of a commit), limit -> {"approvals": [trigger]}: held, newest first */
store_query query_approvals;
/* project, limit -> {"triggers", "deliveries", "undelivered"}, each newest first */
store_query query_project_history;
