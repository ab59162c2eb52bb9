/* What each driver's API gives the probe. Every attribute may be unknown, and is then left out. */
#pragma once

#include "common/util/json.h"

struct backend {
    const char *name;    /* ci-probe's argument */
    const char *library; /* what a problem is told under; NULL where there may be many */
    /* Appends views, as agent/devices/driver_view.h has them. A host without the API has none, and
     * no error.
     */
    bool (*list)(json_t *views, struct error *error);
};

extern const struct backend CUDA_BACKEND;
extern const struct backend NVML_BACKEND;
extern const struct backend KFD_BACKEND;
extern const struct backend METAL_BACKEND;
extern const struct backend OPENCL_BACKEND;
extern const struct backend APPLE_OPENCL_BACKEND;
