/*
 * Records the self-test's results as they happen. It prints one line for each test, and writes a
 * results file in the format of common/protocol/result.h. A test is recorded as crashed until it
 * ends, because its driver may kill the process.
 */
#pragma once

#include <sys/types.h>

#include "common/protocol/result.h"

/* The caller sets results and zeroes the rest. */
struct recorder {
    FILE *results;   /* may be NULL */
    bool failed;     /* some test has failed */
    int write_errno; /* why the results are incomplete, or 0 */

    /* The test that is running. */
    char *name;
    int64_t start;
    off_t line; /* where its line starts in the results */
};

void recorder_begin(struct recorder *recorder, const char *api, const char *test);
/* Uses error and detail only if the test failed. detail may be NULL. Returns passed. */
bool recorder_end(struct recorder *recorder, bool passed, const struct error *error,
                  const char *detail);
void recorder_skip(struct recorder *recorder, const char *api, const char *test,
                   const char *reason);
