/*
 * Builds tables that compare test results. A column is one run on one group of devices. Each query
 * takes suite, cursor, limit and differing, and returns {"columns": [...], "rows": [...], "next"}
 * or {"no_such_run": ID}.
 */
#pragma once

#include "server/db/queries/queries.h"

/* Compares all columns of the run `id` with each other. */
store_query comparison_of_run;
/* Compares each column of the run `id` with the most similar column of the run `other`. */
store_query comparison_of_runs;
/* Compares the devices `device` and `other` in the run `id`, or in their latest project runs. */
store_query comparison_of_devices;
