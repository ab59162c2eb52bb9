/* Queries about tests and failures across runs. docs/history.md lists the fields. */
#pragma once

#include "server/db/queries/queries.h"

/* Like query_test_results, but adds "devices", a summary of the page for each device. */
store_query history_of_test;
/* Like query_failure_search, but adds a "breakdown" by attribute and the fields of only_on(). */
store_query history_search;

/* project, suite, cursor, limit, since (for flakiest only) -> {"tests": [...], "next"} */
store_query history_flakiest;
store_query history_slowest;
