/*
 * The descriptor of HIP. Devices and sensors both come from the kernel's files, so no ROCm library
 * is needed. There is no runner: the self-test reaches AMD GPUs through OpenCL.
 */
#include "agent/devices/backends/hip.h"

#include <stdlib.h>

#include "common/util/text.h"

/* AMD's OpenCL would apply a repeated mask a second time. */
static void fix_inherited(struct env *env)
{
    if (!hip_secondary_mask(env, "GPU_DEVICE_ORDINAL"))
        env_unset(env, "GPU_DEVICE_ORDINAL");
}

/*
 * Leaves only ROCr's mask, because the others would select again among the GPUs that it leaves. If
 * an AMD GPU is reached only through OpenCL, its name for the mask is unknown, so the agent's own
 * masks stay in place and the OpenCL layer selects the GPU.
 */
static bool confine(struct env *env, const struct vec *devices,
                    const struct helper_programs *helpers, struct error *error)
{
    (void)helpers, (void)error;
    char *mask = local_devices_join_identities(devices, "hip", ",");
    if (!mask && text_equal(local_devices_hardware_vendor(devices, "opencl"), "amd"))
        return true;
    env_set(env, "ROCR_VISIBLE_DEVICES", mask ? mask : "");
    env_unset(env, "HIP_VISIBLE_DEVICES");
    env_unset(env, "GPU_DEVICE_ORDINAL");
    if (mask) /* HIP also reads CUDA's mask, which cuda.c has just set to hide everything */
        env_unset(env, "CUDA_VISIBLE_DEVICES");
    free(mask);
    return true;
}

static const struct driver_probe PROBES[] = {
    {"kfd", "hip", "amdgpu", kfd_list_devices, CONFINEMENT_TRUSTED},
    {0},
};

static const char *const SETTINGS[] = {"HSA_*", "HIP_*", "ROCM_*", "ROCR_*",
                                       "AMD_*", "GPU_*", NULL};

const struct compute_api HIP_API = {
    .name = "hip",
    .title = "HIP",
    .probes = PROBES,
    .reconcile = hip_reconcile,
    .driver_path = "/sys/module/amdgpu",
    .settings = SETTINGS,
    .fix_inherited = fix_inherited,
    .confine = confine,
    .sensor = &AMDGPU_SENSOR,
};
