/* OpenCL through the system's loader, into the Khronos table of functions. */
#pragma once

#include "agent/devices/backends/opencl/device_list.h"
#include "common/util/error.h"

/* Binds what listing devices needs and, if compute is set, what running a kernel does. */
bool opencl_open(cl_icd_dispatch *cl, bool compute, struct error *error);

/* The `type` attribute. Whatever a driver claims, a processor or a simulator is no GPU. */
const char *opencl_device_type(cl_device_type type, const char *platform_name, const char *name);
