/*
 * Decides what it means when a later run in the same log repeats a test's name. It is usually the
 * same test. However, the later run may use another back end or other settings, so a pass turns an
 * earlier failure into a flaky test only if the run is clearly a retry. Otherwise the pass is
 * recorded as a separate test.
 *
 * For each run, call retry_tracker_begin_run(), then retry_tracker_inspect() on every result, and
 * then retry_tracker_add() on every result.
 */
#pragma once

#include "common/protocol/result.h"

/* Evidence about retries that does not come from the run's results. */
struct retry_hints {
    bool is_retry;       /* the runner says that this run is a retry */
    bool may_be_retried; /* the command has a step that reruns only the failed tests */
};

/* A zeroed struct is empty. */
struct retry_tracker {
    struct map failures; /* test name -> struct failure */
    size_t retriable;    /* how many of those a retry would run */

    /* These fields describe the current run. */
    struct retry_hints hints;
    int64_t first_process;
    size_t test_count;
    bool has_other_tests; /* it has tests that a retry would not run */
    bool has_non_failing; /* it has tests that did not fail, so a retry would be visibly smaller */
};

void retry_tracker_begin_run(struct retry_tracker *retries, const struct results *results,
                             struct retry_hints hints);
void retry_tracker_inspect(struct retry_tracker *retries, const struct test_result *result);
/* Adds a copy of the result, with a process number that no earlier run has. With is_distinct, it is
 * a separate test even if its name was seen before. */
void retry_tracker_add(struct retry_tracker *retries, struct results *results,
                       const struct test_result *result, bool is_distinct);
void retry_tracker_free(struct retry_tracker *retries);
