/* Loads the system's OpenCL loader, and binds its functions into the Khronos dispatch table. */
#pragma once

#include "agent/devices/backends/opencl/device_list.h"
#include "common/util/error.h"

/* Binds the functions that list devices and, if compute is set, those that run kernels. */
bool opencl_open(cl_icd_dispatch *cl, bool compute, struct error *error);

/* Returns the `type` attribute. A CPU or a simulator is never a GPU, even if its driver says so. */
const char *opencl_device_type(cl_device_type type, const char *platform_name, const char *name);
