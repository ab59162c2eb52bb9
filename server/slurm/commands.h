/*
 * What is said to Slurm's commands, and what their answers mean. Settings travel as arguments and
 * variables, never as shell text; the token travels in the script, which only its owner can read.
 */
#pragma once

#include "server/slurm/settings.h"

/* For the caller to free. The token is hexadecimal. */
char *slurm_script(const char *token) NEVER_NULL;

/* Each adds to argv. */
void slurm_submit_command(const struct slurm_settings *settings, const struct slurm_pool *pool,
                          const char *job_name, const char *script_file, struct strings *argv);
void slurm_cancel_command(int64_t job_id, bool only_pending, struct strings *argv);
void slurm_list_command(struct strings *argv);

/* What a command, and so the agent, gets of the server's own variables; and then the pool's. */
void slurm_environment(char *const *own, const json_t *more, struct strings *env);

/* 0 if the output names no job. */
int64_t slurm_read_job_id(const char *output);
/* As autoscaler_listed() takes it, for the caller to release. */
json_t *slurm_read_listing(const char *output);
