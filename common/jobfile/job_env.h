/* The variables that the farm itself sets in a job's environment, and that `env` may not. */
#pragma once

#include "common/util/json.h"

/* One OpenCL device identity a line: all that the layer lets a job see. */
#define JOB_ENV_OPENCL_DEVICES "CI_FARM_OPENCL_DEVICES"
/* The `type` attribute of the device that a process is confined to. */
#define JOB_ENV_DEVICE_TYPE "CI_FARM_DEVICE_TYPE"

/* Checks that it can be a variable's name and is not one of the farm's. */
bool job_env_check_name(const char *name, struct error *error);
/* Stricter: a shell must be able to read it, and it may not replace PATH and the like. */
bool job_env_check_secret(const char *name, struct error *error);
