/*
 * How ci-selftest is called. It tests the device that its environment confines it to, through each
 * API that reaches it, prints a line a test, and writes RESULTS as result.h does.
 *
 *   ci-selftest [--figures FILE] RESULTS   the suite; FILE gets {API: as in measurements.h}
 *   ci-selftest --canary                   one quick kernel, and a verdict in place of RESULTS
 */
#pragma once

#include <inttypes.h>

#include "common/util/error.h"

#define SELFTEST_SEED_VARIABLE "CI_SELFTEST_SEED"
#define SELFTEST_SEED_NOTICE "To repeat this input, set " SELFTEST_SEED_VARIABLE "=%" PRId64 "\n"

/*
 * Starts the canary's last line, with its exit status; a sentence follows. A status without this
 * line is no verdict, since a driver may call exit() with any.
 */
#define SELFTEST_CANARY_VERDICT "ci-selftest verdict %d: "

/* The canary's exit statuses, beside EXIT_PASSED and EXIT_TESTS_FAILED. */
enum {
    EXIT_CANARY_NO_MEMORY = 4,  /* the device may only be full */
    EXIT_CANARY_IMPOSSIBLE = 5, /* no API that runs kernels reaches the device */
};

/* The seed that the variable names, or else a random one. */
bool selftest_choose_seed(int64_t *seed, struct error *error);
