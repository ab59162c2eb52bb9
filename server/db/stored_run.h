/* Converts the JSON that the queries return for a stored run into the scheduler's structs. */
#pragma once

#include "server/scheduler/retries.h"

/* json has the run's "jobs", and may have one "job" to repeat. The result borrows its strings. */
struct stored_run stored_run_from_json(const json_t *json);
void stored_run_free(struct stored_run *run);

/* row has the run's "git_commits" column. The caller frees the result. */
struct git_commits stored_run_git_commits(const json_t *row);
