/* Within the supervisor: what its three stages share. The command itself is in supervisor.c. */
#pragma once

#include "agent/exec/capped_log.h"
#include "agent/masking/masker.h"
#include "agent/exec/step.h"
#include "agent/job/plan.h"
#include "common/protocol/outcome.h"
#include "common/triage/sanitizers/sanitizer_scan.h"

struct supervision {
    struct capped_log log;
    struct plan plan;
    struct outcome outcome;
    struct step step;             /* what the steps share */
    const struct mount_ns *view; /* the plan's, if the job gets one */
    json_t *pouch;                /* NULL for a job with no secret and no credential */
    struct masker *masker;        /* NULL for one with no secret */
    int *holds;                   /* on plan.caches */
    int wake;
    struct resource_monitor monitor;
    struct sanitizer_scan sanitizers; /* of the command's masked output */
};

/* Fills the workspace and completes plan.env. If it returns false, it has set the outcome. */
bool before_command(struct supervision *supervisor);
/* Reads the results and packs the artifacts. */
void after_command(struct supervision *supervisor);

/* A run of ci-workspace. What it prints never enters the log. */
struct helper_run {
    int status; /* -1 unless it exited */
    bool timed_out;
    char note[512]; /* what it printed, or what became of it */
};

/* pouch_key names the one part of the pouch that it gets, or is NULL. */
struct helper_run supervision_run_helper(struct supervision *supervisor, const struct strings *argv,
                                         const char *pouch_key, int64_t timeout);
void supervision_fault(struct supervision *supervisor, const char *what, const char *cause);

bool supervision_hold_caches(struct supervision *supervisor);
void supervision_release_caches(struct supervision *supervisor);
