/* The rest of what server/analysis reads, as JSON. Call these within a store_query. */
#pragma once

#include "server/db/queries/queries.h"

/* {"run", "main_branch", "commit", "dirty", "state", "verdict"} of a run, or of a job's run. */
json_t *lookup_run(struct db *db, int64_t run_or_job);
/* [{"job", "suite", "state", "verdict", "reason"}] for a run's jobs that have no sample. */
json_t *lookup_unjudged_jobs(struct db *db, int64_t run_id);
/* The attrs of each device that is in service. */
json_t *lookup_fleet(struct db *db);
/* {"id", "attrs"} of an attempt's device, as it was then. */
json_t *lookup_device_at(struct db *db, int64_t attempt_id);
/* {"id", "project", "suite", "name"} */
json_t *lookup_test(struct db *db, int64_t test_id);

/* [{"id", "project", "name"}], by the parameters' project and suite. */
json_t *lookup_suites(struct db *db, const struct query_parameters *parameters);
/* The latest run with results of the suite, on that device unless it is 0; or 0. */
int64_t lookup_latest_run(struct db *db, int64_t suite_id, int64_t device_id);

/* [{"test", "name", "status", "marks", "microseconds", "message", "detail"}] after that test. */
json_t *lookup_results(struct db *db, int64_t attempt_id, int64_t after, int64_t limit);
/* [{"id", "flakes", "last_at"}] for a suite's tests, over its latest flakes since that time. */
json_t *lookup_flakes(struct db *db, int64_t suite_id, int64_t since);

/* project, suite, name or text, cursor, limit -> {"tests": [...], "next"}, in order of name */
store_query query_test_names;
/*
 * id, device, branch, since and days, cursor, limit -> {"test", "results": [...], "since", "next"},
 * newest first. The page ends at since. If its first result is older than that, it ends where so
 * many days start, of which that result's is the last. With brief, only the first result of each
 * revision of a device has its attrs.
 */
store_query query_test_results;
/*
 * signature or text, project, suite, branch, since, cursor, limit -> {"matches": [...], "next",
 * "jobs": [{"attrs", "count"}], "all_jobs"}, in which jobs counts those of the matches' suites that
 * lie within the page: all of them, or else the latest.
 */
store_query query_failure_search;
