/* The parts of the OpenCL backend that the descriptor in opencl.c uses. They are in opencl/. */
#pragma once

#include "agent/devices/backends/compute_api.h"

/* Lists the devices of the drivers that the system's loader finds. */
bool opencl_list_views(struct vec *views, struct error *error);
/* Lists the devices of Apple's OpenCL framework. */
bool opencl_list_apple_views(struct vec *views, struct error *error);

extern const struct runner OPENCL_RUNNER;
