/* Stores triggers and webhook deliveries. Writes are added to the current batch. */
#pragma once

#include "server/db/store.h"

/*
 *     PENDING ───▶ STARTED, SKIPPED, INVALID or FAILED
 *      │   ▲
 *      ▼   │ approved
 *      HELD           a pull request from a fork awaits approval
 *
 * A trigger that has ended becomes pending again in three cases:
 *
 * - Its schedule is due again.
 * - It is INVALID or FAILED, and its webhook is delivered again.
 * - A later trigger cancelled its run, and the branch has been reset to its commit.
 */
enum trigger_state {
    TRIGGER_PENDING,
    TRIGGER_HELD,
    TRIGGER_STARTED,
    TRIGGER_SKIPPED, /* there is nothing to run */
    TRIGGER_INVALID, /* the job file is invalid */
    TRIGGER_FAILED,  /* the commit could not be fetched */
};

struct stored_trigger {
    const char *project;
    const char *origin;
    const char *branch;
    const char *ref;
    const char *commit; /* NULL for a schedule, which runs the head of the ref */
    const char *key;
    const char *suites; /* a JSON array, or NULL */
    const char *author;
    bool untrusted;
    bool delivered; /* it came from a webhook */
};

struct trigger_outcome {
    enum trigger_state state;
    const char *note;
    const char *commit; /* commit and run_id are set if a run was created */
    int64_t run_id;
    int64_t not_before; /* when to retry, if the trigger is still pending */
};

void store_add_trigger(struct store *store, const struct stored_trigger *trigger, int64_t now);
void store_save_trigger_outcome(struct store *store, int64_t id,
                                const struct trigger_outcome *outcome);
/* Makes the project's pending triggers due now. */
void store_reset_trigger_backoff(struct store *store, const char *project);
void store_approve_trigger(struct store *store, int64_t id);
void store_remove_unapproved_triggers(struct store *store, const char *project, const char *branch);

/* Records a webhook and keeps the project's last few. id is the forge's delivery id, or NULL. */
void store_add_delivery(struct store *store, const char *project, const char *event, const char *id,
                        const char *outcome, int64_t now);

/*
 * project -> the pending trigger that is due first, with "ref", "suites", "tries", "not_before" and
 * "approved". "pushed" is true for a pull request whose commit a push has already run.
 */
store_query query_next_trigger;
/*
 * project, commit, key (an origin) -> {"id", "verdict"}: the run that last set the commit's status
 * and was not cancelled. Pushes and pull requests share one status, and schedules have another.
 */
store_query query_previous_run;
/* project, key (a commit prefix), limit -> {"approvals": [held triggers]}, newest first */
store_query query_approvals;
/* project, limit -> {"triggers", "deliveries", "undelivered"}, each newest first */
store_query query_project_history;
