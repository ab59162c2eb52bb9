/* Reads the attempts that failed because their host lacks a tool. The caller releases the JSON. */
#pragma once

#include "server/db/db.h"

/*
 * Those of a run, or of one job of it unless job_id is 0: [{"job", "suite", "host", "attempt",
 * "reason", "final"}]. "final" says that the job ended with such a failure.
 */
json_t *missing_tool_attempts(struct db *db, int64_t run_id, int64_t job_id);
/* The {"message", "detail"} that say what is missing, or NULL if the attempt printed none. */
json_t *missing_tool_failure(struct db *db, int64_t attempt_id);
