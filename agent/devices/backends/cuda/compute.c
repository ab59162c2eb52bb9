#include "agent/devices/backends/cuda/compute.h"

#include "agent/os/dynamic_library.h"

/* The suffixes matter: the bare names of the memory calls take 32-bit sizes. */
#define COMPUTE(member) offsetof(struct cuda_compute, member)
static const struct library_symbol COMPUTE_SYMBOLS[] = {
    {"cuDevicePrimaryCtxRetain", COMPUTE(context_retain)},
    {"cuCtxSetCurrent", COMPUTE(context_set)},
    {"cuCtxSynchronize", COMPUTE(synchronize)},
    {"cuModuleLoadDataEx", COMPUTE(module_load)},
    {"cuModuleGetFunction", COMPUTE(module_function)},
    {"cuMemGetInfo_v2", COMPUTE(memory_info)},
    {"cuMemAlloc_v2", COMPUTE(allocate)},
    {"cuMemFree_v2", COMPUTE(release)},
    {"cuMemcpyHtoD_v2", COMPUTE(copy_in)},
    {"cuMemcpyDtoH_v2", COMPUTE(copy_out)},
    {"cuLaunchKernel", COMPUTE(launch)},
    {0},
};

bool cuda_bind_compute(const struct cuda *cuda, struct cuda_compute *compute, struct error *error)
{
    return dynamic_library_bind(cuda->library, COMPUTE_SYMBOLS, compute, error);
}
