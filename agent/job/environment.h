/* Builds the environment of a job, and of the helper programs that work on its files. */
#pragma once

#include "agent/os/env.h"
#include "agent/os/helper_programs.h"
#include "common/protocol/assignment.h"

/* Sets a job's defaults: the variables that it inherits from the agent, CI, HOME and TMPDIR. */
void environment_init(struct env *env, const char *home, const char *tmp);
/*
 * Adds the suite's `env`, and then the CI_FARM variables and device masks, which override it.
 * devices lists the job's struct local_device.
 */
bool environment_add_job(struct env *env, const struct helper_programs *helpers,
                         const struct vec *devices, const struct assignment *assignment,
                         struct error *error);

/* Builds the environment of an isolated ci-workspace: what a job inherits, and git's settings. */
void environment_for_helpers(struct env *env, const struct job_user *user);
