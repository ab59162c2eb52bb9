/* How the OpenCL layer tells the supervisor whether a job used its device: by a file's length. */
#pragma once

#define JOB_ENV_DEVICE_USE "CI_FARM_DEVICE_USE"

#define DEVICE_USE_WATCHED 1 /* the layer was loaded, so it would have seen */
#define DEVICE_USE_QUEUED 2
