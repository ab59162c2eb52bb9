/* The variables that the farm itself sets in a job's environment, and that `env` may not. */
#pragma once

#include "common/util/json.h"

/* One OpenCL device identity a line: all that the layer lets a job see. */
#define JOB_ENV_OPENCL_DEVICES "CI_FARM_OPENCL_DEVICES"
/* The `type` attribute of the device that a process is confined to. */
#define JOB_ENV_DEVICE_TYPE "CI_FARM_DEVICE_TYPE"

/* The four that hide AMD's GPUs, ROCr's first. Ends with NULL. */
extern const char *const JOB_ENV_AMD_MASKS[];

/*
 * The value in env of a mask that counts among the GPUs that ROCR_VISIBLE_DEVICES lets through. It
 * is NULL if it only repeats that one: Slurm says its grant in each, and means it to apply once.
 */
const char *job_env_second_amd_mask(const json_t *env, const char *name);

/* Checks that it can be a variable's name and is not one of the farm's. */
bool job_env_check_name(const char *name, struct error *error);
/* Stricter: a shell must be able to read it, and it may not replace PATH and the like. */
bool job_env_check_secret(const char *name, struct error *error);
