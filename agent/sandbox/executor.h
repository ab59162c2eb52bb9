/*
 * An executor decides what a job's processes can see and do. The supervisor starts every step of a
 * job through one: git, unpacking, the setup script, the command, and the collection of results.
 * Timeouts, output and signals are handled by agent/exec/step.c, and are the same for all
 * executors.
 *
 * To add an executor, define its struct executor in a new file, declare it below, and add it to the
 * table in executor.c.
 */
#pragma once

#include "agent/os/env.h"
#include "agent/sandbox/mount_ns.h"

/* How a job is to be isolated. The agent decides this, and passes it on in the plan. */
struct sandbox {
    struct job_user *user;  /* NULL if jobs run as the agent's user */
    struct mount_ns mounts; /* applies to STEP_JOB only */
};

enum step_kind {
    STEP_HELPER, /* ci-workspace, which is the agent's own program but reads the job's files */
    STEP_JOB,    /* the setup script or the command, which get the job's environment */
};

/* A program for an executor to start. */
struct step_program {
    enum step_kind kind;
    char *const *argv;     /* argv[0] is searched for in the PATH of env */
    const struct env *env; /* NULL to keep the supervisor's environment */
    const char *dir;       /* the working directory, as a path on the host */
};

struct executor {
    const char *name; /* identifies the executor in the plan */
    /*
     * Steps cannot reach the spool and must not see the agent's environment. They exchange files
     * with the supervisor through a staging directory (agent/exec/staging_dir.h).
     */
    bool isolates_agent;

    /* Called in the agent. Returns whether this executor can provide the sandbox. */
    bool (*supports)(const struct sandbox *sandbox);
    /* Called in the agent, after it has filled the new workspace. May be NULL. */
    bool (*prepare)(const struct sandbox *sandbox, const char *workspace, struct error *error);
    /*
     * Called in a new child of the supervisor, whose standard streams and environment are already
     * those of the step. It isolates the process and ends with process_tree_exec(). An executor
     * that uses another program, such as a container runtime, passes that program's argv.
     *
     * It returns only on failure. It sets `error` if the isolation failed, which is an
     * infrastructure error. Otherwise errno says why the program could not be run.
     */
    void (*exec)(const struct sandbox *sandbox, const struct step_program *program,
                 struct error *error);
};

extern const struct executor EXECUTOR_JOB_USER;
extern const struct executor EXECUTOR_PLAIN;

/* Returns the first executor in the table that supports the sandbox, or NULL. */
const struct executor *executor_choose(const struct sandbox *sandbox);
/* Returns NULL if no executor has that name. */
const struct executor *executor_find(const char *name);
