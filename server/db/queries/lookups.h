/*
 * Small queries that server/analysis builds on. Call them inside a store_query. The caller owns the
 * returned JSON.
 */
#pragma once

#include "server/db/queries/queries.h"

/* Returns {"run", "main_branch", "commit", "dirty", "state", "verdict"} for a run or job id. */
json_t *lookup_run(struct db *db, int64_t run_or_job);
/* Returns [{"job", "suite", "state", "verdict", "reason"}] for the jobs with no job result. */
json_t *lookup_jobs_without_result(struct db *db, int64_t run_id);
/* Returns the attributes of each device that is in service. */
json_t *lookup_devices_in_service(struct db *db);
/* Returns {"id", "attrs"} of an attempt's device, as it was during the attempt. */
json_t *lookup_device_at(struct db *db, int64_t attempt_id);
/* Returns {"id", "project", "suite", "name"}. */
json_t *lookup_test(struct db *db, int64_t test_id);

/* Returns [{"id", "project", "name"}], filtered by the parameters' project and suite. */
json_t *lookup_suites(struct db *db, const struct query_parameters *parameters);
/* Returns the latest run with results of the suite, or 0. A device_id of 0 means any device. */
int64_t lookup_latest_run(struct db *db, int64_t suite_id, int64_t device_id);

/*
 * Returns [{"test", "name", "status", "marks", "microseconds", "message", "detail"}] for the tests
 * whose ids are greater than `after`.
 */
json_t *lookup_results(struct db *db, int64_t attempt_id, int64_t after, int64_t limit);
/* Returns [{"id", "flakes", "last_at"}] by test, counting the suite's latest flakes since then. */
json_t *lookup_flakes(struct db *db, int64_t suite_id, int64_t since);

/*
 * Returns [{"job", "suite", "host", "attempt", "reason", "final"}] for the attempts that failed
 * because their host lacks a tool. It covers the run, or one of its jobs if job_id is not 0.
 * "final" is true if the job's last attempt failed this way.
 */
json_t *lookup_missing_tool_attempts(struct db *db, int64_t run_id, int64_t job_id);
/* Returns the {"message", "detail"} that name the tool, or NULL if the attempt printed none. */
json_t *lookup_missing_tool_failure(struct db *db, int64_t attempt_id);
