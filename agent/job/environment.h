/* The environments of jobs and probes, as JSON objects of strings for the caller to release. */
#pragma once

#include "agent/os/env.h"
#include "agent/os/helper_programs.h"
#include "common/protocol/assignment.h"

json_t *environment_of_agent(void);

/*
 * The agent's own, with the loader shown one OpenCL driver if one is given. Jobs can read the
 * variables of any process of the job user's, so those get only the allowed part.
 */
json_t *environment_for_probe(const struct helper_programs *helpers, const char *opencl_driver,
                              struct error *error);

/* For ci-workspace as the job user: the allowed part, and what git needs to reach a server. */
void environment_for_helpers(struct env *env, const struct job_user *user);

/* What any process confined to a device gets: the allowed part of the agent's, and the masks. */
json_t *environment_for_device(const struct helper_programs *helpers, const json_t *device,
                               struct error *error);

/* Several devices of one kind as one, whose masks name them all. The caller releases it. */
json_t *environment_join_devices(const json_t *devices);

/* Sets a job's defaults: the variables that it inherits from the agent, CI, HOME and TMPDIR. */
void environment_init(struct env *env, const char *home, const char *tmp);
/* Adds the suite's `env`, and then the CI_FARM variables and device masks, which override it. */
bool environment_add_job(struct env *env, const struct helper_programs *helpers,
                         const json_t *device, const struct assignment *assignment,
                         struct error *error);

/* As NAME=value, for exec. */
void environment_to_strings(const json_t *env, struct strings *variables);
