/* Adds to the results file in a spool. */
#pragma once

#include "common/protocol/result.h"

/* Appends the result of the job as a whole, with that detail; see results.whole. */
bool spool_results_add_whole(const char *spool, enum test_status status, const char *detail,
                             struct error *error);
