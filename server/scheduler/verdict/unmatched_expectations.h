/* Within server/scheduler: finds the entries of a suite's `expect` that match no test of a job. */
#pragma once

#include "common/protocol/result.h"
#include "common/util/buffer.h"

/*
 * Adds a sentence on those of the expectations that match none of the results, if there are any.
 * Unless the results are all of the suite's tests and have names, a test may merely be absent from
 * them. An entry is then reported only if it is nearly the name of an unexpected failure.
 */
void unmatched_describe(const struct vec *expectations, const struct results *results,
                        bool is_whole_suite, struct buffer *out);
