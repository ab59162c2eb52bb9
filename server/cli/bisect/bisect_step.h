/* Runs a submission on one commit's source, and says whether that commit is good or bad. */
#pragma once

#include "server/cli/submit/submission.h"

/* In rising precedence among the jobs of a run: one that fails makes the commit bad. */
enum step_result {
    STEP_NO_TESTS, /* of a job alone: it ran none of the tests in question */
    STEP_GOOD,
    STEP_SKIP,
    STEP_INFRA_ERROR, /* bisect_step_run() tries again, and never returns these two */
    STEP_NO_RESULT,
    STEP_BAD,
};

struct bisect_context {
    struct cli *cli; /* errors go to cli->error, and flags.test is the pattern or NULL */
    struct submission submission;
    char *kind;        /* of the devices that the suites asked for must run on */
    bool expect_tests; /* the bad end ran tests, so a commit that fails before any did not build */
};

struct bisect_step {
    enum step_result result;
    char *reason; /* may be NULL for a good commit */
    int64_t run;
    bool ran_tests;
};

/* Sets the kind; fails unless the devices that match are of exactly one. */
bool bisect_step_choose_device_kind(struct bisect_context *trials);
/* Submits the body as it is and waits. If it is interrupted, it cancels the run and fails. */
bool bisect_step_run(struct bisect_context *trials, struct bisect_step *trial);
