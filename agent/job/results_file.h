/* The file in a spool that lists the job's test results. */
#pragma once

#include "common/protocol/result.h"
#include "common/util/checksum.h"

/* Appends a result for the job as a whole, which is not one of its tests; see struct results. */
bool results_file_add_job_result(const char *spool, enum test_status status, const char *detail,
                                 struct error *error);

/*
 * The supervisor records this checksum in the outcome, and the agent computes it again before the
 * upload to detect damage. A missing file counts as empty. Sets errno on failure.
 */
bool results_file_checksum(const char *spool, struct checksum *checksum);
