/* Runs a submission on one commit's source, and says whether that commit is good or bad. */
#pragma once

#include "server/cli/submit/submission.h"

/* In rising precedence among the jobs of a run: one that fails makes the commit bad. */
enum trial_result {
    TRIAL_SILENT, /* of a job alone: it ran none of the tests in question */
    TRIAL_GOOD,
    TRIAL_SKIP,
    TRIAL_LAB_FAULT, /* trial_run() tries again, and never returns these two */
    TRIAL_NO_ANSWER,
    TRIAL_BAD,
};

struct trials {
    struct cli *cli; /* errors go to cli->error, and flags.test is the pattern or NULL */
    struct submission submission;
    char *kind;        /* of the devices that the suites asked for must run on */
    bool expect_tests; /* the bad end ran tests, so a commit that fails before any did not build */
};

struct trial {
    enum trial_result result;
    char *reason; /* may be NULL for a good commit */
    int64_t run;
    bool ran_tests;
};

/* Sets the kind; fails unless the devices that match are of exactly one. */
bool trials_choose_kind(struct trials *trials);
/* Submits the body as it is and waits. If it is interrupted, it cancels the run and fails. */
bool trial_run(struct trials *trials, struct trial *trial);
