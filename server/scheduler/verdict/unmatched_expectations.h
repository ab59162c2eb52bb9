/* Finds the entries of a suite's `expect` that match no test of a job. */
#pragma once

#include "common/protocol/result.h"
#include "common/util/buffer.h"

/*
 * Appends a sentence for each expectation that matches none of the results. If the results are not
 * all of the suite's tests, or some have no name, a test may just be absent from them. In that case
 * an entry is reported only if it is close to the name of an unexpected failure.
 */
void unmatched_expectations_describe(const struct vec *expectations, const struct results *results,
                                     bool is_whole_suite, struct buffer *out);
