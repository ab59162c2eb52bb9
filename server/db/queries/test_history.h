/*
 * Finds tests by name, and reads one test's history. Neither has an index, which keeps a passing
 * result cheap to store. A page reads a limited number of rows, so it can be short and still have a
 * "next".
 */
#pragma once

#include "server/db/queries/queries.h"

/* project, suite, name or text, cursor, limit -> {"tests": [...], "next"}, sorted by name */
store_query query_test_names;
/*
 * id, device, branch, since and days, cursor, limit -> {"test", "results": [...], "since", "next"},
 * newest first.
 *
 * The page ends at `since`. If its first result is older than that, the page instead covers `days`
 * days that end with the day of that result. With `brief`, only the first result of each device
 * revision includes the device's attrs.
 */
store_query query_test_results;
