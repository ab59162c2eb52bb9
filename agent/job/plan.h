/* What a supervisor is to do, with every decision made: the agent writes it, the supervisor reads
 * it. */
#pragma once

#include "agent/sandbox/mount_ns.h"
#include "common/util/json.h"

/* In the workspace: where the setup script's variables are written. */
#define PLAN_SETUP_DUMP "environment"

struct plan {
    char *workspace; /* removed at the end */
    char *folder;    /* inside it: where each step runs */

    /* The steps, as argvs. All but the command may be empty. */
    struct strings fetch;
    struct strings unpack;
    struct strings command;
    struct strings collect;
    bool has_reports;       /* otherwise collect reads only the log */
    struct strings excerpt; /* after a failure that no test explains; it takes one more word */
    struct strings pack;
    bool checks_sanitizers; /* a sanitizer's report in the output is part of the outcome */

    char *setup;           /* a script to source for the command's environment, or NULL */
    struct strings caches; /* entries of a shelf, to hold meanwhile */
    struct mount_ns view; /* for the setup and the command */

    /* With --job-user. Otherwise the helpers work in the spool, with the launcher's variables. */
    struct job_user *user; /* who runs every step */
    char *desk;            /* see staging_dir.h */
    struct strings helper_env;

    struct strings env;  /* the command's */
    bool detects_early_stop; /* see early_stop.h; used only while the plan is made */
    bool writes_results; /* the command itself writes SPOOL_RESULTS */
    char *evidence;      /* the file of agent/devices/backends/opencl/device_use.h, or NULL */
    bool opencl_only;    /* so a job that made no queue did not use its device */
    int64_t timeout;
    int64_t grace; /* between asking the job's processes to end and killing them */
    int64_t log_cap;
};

bool plan_write(const struct plan *plan, const char *path, struct error *error);
/* Whatever the result, the caller calls plan_free(). */
bool plan_read(struct plan *plan, const char *path, struct error *error);
void plan_free(struct plan *plan);
