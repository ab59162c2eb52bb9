/*
 * Runs steps as the account that --job-user names, while the agent and the supervisor stay root. A
 * job also gets a mount namespace if it asks for a fixed workspace path or is untrusted.
 */
#include <errno.h>
#include <unistd.h>

#include "agent/os/ownership.h"
#include "agent/os/process_tree.h"
#include "agent/sandbox/executor.h"

static bool supports(const struct sandbox *sandbox)
{
    return sandbox->user != NULL;
}

static bool prepare(const struct sandbox *sandbox, const char *workspace, struct error *error)
{
    return ownership_give_workspace(workspace, sandbox->user, error);
}

static void exec_step(const struct sandbox *sandbox, const struct step_program *program,
                      struct error *error)
{
    const struct job_user *user = sandbox->user;
    /* Linux lets only a pipe's owner open it again, which `echo > /dev/stderr` does. */
    if (fchown(STDOUT_FILENO, user->uid, user->gid) != 0)
        errno = 0; /* macOS refuses this, and does not need it */
    bool use_mounts = program->kind == STEP_JOB && mount_ns_is_needed(&sandbox->mounts, user);
    if (use_mounts && !mount_ns_enter(&sandbox->mounts, program->dir, user, error))
        return;
    if (job_user_become(user))
        process_tree_exec(program->argv, use_mounts ? NULL : program->dir);
    else
        error_errno(error, "cannot become the job user");
}

const struct executor EXECUTOR_JOB_USER = {
    .name = "job-user",
    .isolates_agent = true,
    .supports = supports,
    .prepare = prepare,
    .exec = exec_step,
};
