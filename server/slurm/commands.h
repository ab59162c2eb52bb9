/*
 * Builds the command lines of sbatch, scancel and squeue, and parses their output. Settings are
 * passed as arguments and environment variables, never as shell text. The enrollment token is
 * passed in the batch script, which only its owner can read.
 */
#pragma once

#include "server/scheduler/elastic/autoscaler.h"
#include "server/slurm/settings.h"

/* Returns the batch script, which the caller frees. The token must be hexadecimal. */
char *slurm_script(const char *token) NEVER_NULL;

/* These append to argv. */
void slurm_submit_command(const struct slurm_settings *settings, const struct slurm_pool *pool,
                          const char *job_name, const char *script_file, struct strings *argv);
void slurm_cancel_command(int64_t job_id, bool only_pending, struct strings *argv);
void slurm_list_command(struct strings *argv);

/*
 * Builds the environment of a command, which the agent inherits. It has a few of the server's own
 * variables, and those of the pool's `env`, which may be NULL.
 */
void slurm_environment(char *const *server_env, const json_t *pool_env, struct strings *env);

/* Parses sbatch's output. Returns 0 if it contains no job id. */
int64_t slurm_read_job_id(const char *output);
/* Parses squeue's output into a map from job names to struct slurm_job. */
struct map slurm_read_listing(const char *output);
void slurm_free_listing(struct map *jobs);
