/* One step of a bisection: runs the tests on one commit, and decides whether it is good or bad. */
#pragma once

#include "server/cli/submit/submission.h"

/*
 * These are in order of increasing precedence. A run's result is the highest among its jobs, so one
 * failed job makes the commit bad.
 */
enum step_result {
    STEP_NO_TESTS, /* no job has run a matching test; never returned */
    STEP_GOOD,
    STEP_SKIP,
    STEP_INFRA_ERROR, /* never returned: the run is repeated */
    STEP_NO_RESULT,   /* never returned: the bisection fails */
    STEP_BAD,
};

struct bisect_context {
    struct cli *cli; /* Errors go to cli->error. flags.test is the pattern of tests, or NULL. */
    struct submission submission;
    char *kind; /* the kind of device that the selected suites must run on */
    /* The bad commit ran tests, so a commit that fails before running any did not build. */
    bool expect_tests;
};

struct bisect_step {
    enum step_result result;
    char *reason; /* may be NULL for a good commit */
    int64_t run;
    bool ran_tests;
};

/* Sets context->kind. Fails unless the devices that match the selector are all of one kind. */
bool bisect_step_choose_device_kind(struct bisect_context *context);
/* Submits the current body and waits for the run. If interrupted, it cancels the run and fails. */
bool bisect_step_run(struct bisect_context *context, struct bisect_step *step);
