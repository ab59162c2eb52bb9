/*
 * Records tests as they run: a line each on standard output, and results as result.h has them.
 * A test stands as crashed until it ends, since its driver may take the process down.
 */
#pragma once

#include <sys/types.h>

#include "common/protocol/result.h"

/* Start with the file alone. */
struct recorder {
    FILE *results;   /* may be NULL */
    bool failed;     /* a test did */
    int write_errno; /* why the results are incomplete, or 0 */

    /* The test in flight. */
    char *name;
    int64_t start;
    off_t line; /* where its line starts in the results */
};

void recorder_begin(struct recorder *recorder, const char *api, const char *test);
/* error and detail count only for a failure; detail may be NULL. Returns passed. */
bool recorder_end(struct recorder *recorder, bool passed, const struct error *error,
                 const char *detail);
void recorder_skip(struct recorder *recorder, const char *api, const char *test, const char *reason);
