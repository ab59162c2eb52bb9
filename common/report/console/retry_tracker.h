/*
 * What a name means when a later run in one log has it again. Mostly it is the same test. But the
 * later run may have another back end or other settings, so its pass excuses a failure only if it
 * is plainly a retry. Otherwise the pass is a test of its own.
 *
 * For each run: retry_tracker_begin_run(), retry_tracker_inspect() of each result, then
 * retry_tracker_add() of each.
 */
#pragma once

#include "common/protocol/result.h"

/* What is known of a run besides its results. */
struct retry_hints {
    bool is_retry;       /* the runner says so */
    bool may_be_retried; /* the command has a step that runs only what failed */
};

/* A zeroed struct is empty. */
struct retry_tracker {
    struct map failures; /* by name */
    size_t retriable;    /* how many of them a retry would run */

    /* Of the run in hand. */
    struct retry_hints hints;
    int64_t first_process;
    size_t test_count;
    bool has_other_tests; /* than tests that a retry would run */
    bool has_non_failing; /* tests that did not fail, which a retry would be seen to leave out */
};

void retry_tracker_begin_run(struct retry_tracker *retries, const struct results *results,
                             struct retry_hints hints);
void retry_tracker_inspect(struct retry_tracker *retries, const struct test_result *result);
/* Adds a copy, with a process number that no earlier run has. A distinct result repeats none. */
void retry_tracker_add(struct retry_tracker *retries, struct results *results,
                       const struct test_result *result, bool is_distinct);
void retry_tracker_free(struct retry_tracker *retries);
