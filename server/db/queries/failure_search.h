/*
 * Finds jobs by failure signature or text, newest first. An index supplies the candidate attempts.
 * A page reads a limited number of failures, so it can be short and still have a "next".
 */
#pragma once

#include "server/db/queries/queries.h"

/*
 * signature or text, project, suite, branch, since, cursor, limit -> {"matches": [...], "next",
 * "jobs": [{"attrs", "count"}], "all_jobs"}
 *
 * "jobs" counts, by device, the jobs of the matching suites within the range of the page. If there
 * are too many, only the latest are counted and "all_jobs" is false.
 */
store_query query_failure_search;
