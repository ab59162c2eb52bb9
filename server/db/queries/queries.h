/* What store_read() can be asked. Each runs on a reader's thread, and returns JSON or NULL. */
#pragma once

#include "common/util/json.h"

struct db;

/* Zero or NULL leaves a filter out. */
struct query_parameters {
    int64_t id;
    int64_t attempt; /* its number; 0 for the last */
    int64_t cursor;  /* where the page before ended */
    int64_t limit;
    int64_t since;
    int64_t days;
    const char *project;
    const char *suite;
    const char *branch;
    const char *key;
    int64_t device;
    int64_t other; /* a second run or device */
    int64_t signature;
    bool differing;
    bool brief;
    const char *name;
    const char *text;
    void *context; /* for a query that takes more, as its own comment says */
    const char *commit;
    const char *state;
    const char *verdict;
    const int64_t *devices; /* ids, ending with 0 */
};

/* Of so many days in UTC, the last of which holds that time. */
int64_t query_start_of_days(int64_t days, int64_t time);

typedef json_t *store_query(struct db *db, const struct query_parameters *parameters);

/* id -> a run with its jobs. Devices lack their state, which only memory knows. */
store_query query_run;
/* id, text (a JSON array of ids) -> the run with only those jobs, and without totals */
store_query query_run_jobs;
/*
 * id, verdict (or a state), cursor, limit -> the same with a page of its jobs, the worst first, and
 * "next"; and of all its jobs, "tally": [{"status", "count"}] and "device_count"
 */
store_query query_run_page;
/* project, branch, commit (its start), state, verdict, cursor, limit -> {"runs": [...], "next"},
 * newest first, without their jobs */
store_query query_runs;
/* project, suite, state, cursor, limit -> {"jobs": [...], "next"}: those not done, oldest first */
store_query query_queue;
/* id -> {"id", "state", "retry_of", "spec", "git_commits", "jobs"}, with the jobs as their rows */
store_query query_run_as_stored;
/* id -> the same for a job's run, and as "job" the job's row with "command_ran" */
store_query query_job_as_stored;
/* key -> {"run", "spec"} for the submission with that idempotency key */
store_query query_submission;

/* id -> a job with the history of its attempts */
store_query query_job;
/*
 * id, attempt -> {"job_state", "attempts"}, and {"id", "number", "state"} if the attempt exists,
 * and the digests "artifacts" and "reports" if it has them
 */
store_query query_attempt;
/* id, attempt, cursor, limit -> {"tests": [...], "next"}: all results, or those that failed */
store_query query_tests;
store_query query_failures;
/* Puts words for the numbers in a row's "status", "marks" and "kind", and drops its "cursor". */
void query_format_result(json_t *test);

/* id, cursor, limit -> {"events": [...], "next", "latest_jobs": [...]}: a device's, newest first */
store_query query_device_events;
/* project, suite, branch, since -> {"rates": [{"device": {"id"}, "counts"}]} */
store_query query_rates;
