/* Reads the attempts that failed because their host lacks a tool. The caller owns the JSON. */
#pragma once

#include "server/db/db.h"

/*
 * Returns [{"job", "suite", "host", "attempt", "reason", "final"}] for a run, or for one of its
 * jobs if job_id is not 0. "final" is true if the job's last attempt failed this way.
 */
json_t *missing_tool_attempts(struct db *db, int64_t run_id, int64_t job_id);
/* Returns the {"message", "detail"} that name the tool, or NULL if the attempt printed none. */
json_t *missing_tool_failure(struct db *db, int64_t attempt_id);
