/*
 * The OpenCL layer records whether a job used its device in the file that this variable names. The
 * file's length is the record, and the supervisor reads it when the job ends.
 */
#pragma once

#define JOB_ENV_DEVICE_USE "CI_FARM_DEVICE_USE"

#define DEVICE_USE_WATCHED 1 /* the layer was loaded, so it would have seen any use */
#define DEVICE_USE_QUEUED 2  /* the job created a command queue */
