/*
 * What a name means when a later run in one log has it again. Mostly it is the same test. But the
 * later run may have another back end or other settings, so its pass excuses a failure only if it
 * is plainly a retry. Otherwise the pass is a test of its own.
 *
 * For each run: repeats_begin(), repeats_survey() of each result, then repeats_add() of each.
 */
#pragma once

#include "common/protocol/result.h"

/* What is known of a run besides its results. */
struct repeat_hints {
    bool is_retry;       /* the runner says so */
    bool may_be_retried; /* the command has a step that runs only what failed */
};

/* A zeroed struct is empty. */
struct repeats {
    struct map failures; /* by name */
    size_t retriable;    /* how many of them a retry would run */

    /* Of the run in hand. */
    struct repeat_hints hints;
    int64_t first_process;
    size_t size;
    bool has_others; /* than tests that a retry would run */
    bool has_sound;  /* tests that did not fail, which a retry would be seen to leave out */
};

void repeats_begin(struct repeats *repeats, const struct results *results,
                   struct repeat_hints hints);
void repeats_survey(struct repeats *repeats, const struct test_result *result);
/* Adds a copy, with a process number that no earlier run has. A distinct result repeats none. */
void repeats_add(struct repeats *repeats, struct results *results, const struct test_result *result,
                 bool is_distinct);
void repeats_free(struct repeats *repeats);
