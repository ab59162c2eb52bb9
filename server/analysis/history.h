/* Questions about tests and failures across runs. docs/history.md lists the fields. */
#pragma once

#include "server/db/queries/queries.h"

/* As query_test_results, with "devices": a summary of the page for each. */
store_query history_of_test;
/* As query_failure_search, with a "breakdown" of the page by attribute, and what only_on() makes of it. */
store_query history_search;

/* project, suite, cursor, limit, and for the first since -> {"tests": [...], "next"} */
store_query history_flakiest;
store_query history_slowest;
