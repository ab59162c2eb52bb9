/*
 * Tables of tests by column, where a column is one run on one group of devices. Each takes suite,
 * cursor, limit and differing, and gives {"columns": [...], "rows": [...], "next"}, or
 * {"no_such_run": ID}.
 */
#pragma once

#include "server/db/queries/queries.h"

/* id: a run. All its columns are compared with each other. */
store_query comparison_of_run;
/* id, other: two runs. Each column is compared with its like in the other run. */
store_query comparison_of_runs;
/* device, other: two devices; in the run id, or else in each one's latest runs of project. */
store_query comparison_of_devices;
