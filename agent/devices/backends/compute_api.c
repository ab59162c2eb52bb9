#include "agent/devices/backends/compute_api.h"

#include "common/util/text.h"

#define DESCRIPTOR(name, descriptor, masks) &(descriptor),
const struct compute_api *const COMPUTE_APIS[] = {COMPUTE_API_TABLE(DESCRIPTOR) NULL};

const struct compute_api *compute_api_find(const char *name)
{
    const struct compute_api *const *api = COMPUTE_APIS;
    while (*api && !text_equal((*api)->name, name))
        api++;
    return *api;
}
