/*
 * Runs steps as the agent's own user, with all of the agent's access. A job gets a mount namespace
 * only if it asks for a fixed workspace path or is untrusted.
 */
#include "agent/os/process_tree.h"
#include "agent/sandbox/executor.h"

static bool supports(const struct sandbox *sandbox)
{
    return !sandbox->user;
}

static void exec_step(const struct sandbox *sandbox, const struct step_program *program,
                      struct error *error)
{
    bool use_mounts = program->kind == STEP_JOB && mount_ns_is_needed(&sandbox->mounts, NULL);
    if (!use_mounts || mount_ns_enter(&sandbox->mounts, program->dir, NULL, error))
        process_tree_exec(program->argv, use_mounts ? NULL : program->dir);
}

const struct executor EXECUTOR_PLAIN = {
    .name = "plain",
    .supports = supports,
    .exec = exec_step,
};
