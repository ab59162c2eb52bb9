/* The descriptor of CUDA. Devices come from the Driver API, and their sensors from NVML. */
#include "agent/devices/backends/cuda.h"

#include <stdlib.h>

#include "common/util/text.h"

/*
 * The mask also hides cards from NVIDIA's OpenCL driver, so it must name a card that is reached
 * only through OpenCL as well. If such a card has no UUID, the agent's own mask stays in place and
 * the OpenCL layer selects the card.
 */
static bool confine(struct env *env, const struct vec *devices,
                    const struct helper_programs *helpers, struct error *error)
{
    (void)helpers, (void)error;
    char *mask = local_devices_join_identities(devices, "cuda", ",");
    if (mask)
        env_set(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    else if (text_equal(local_devices_hardware_vendor(devices, "opencl"), "nvidia"))
        mask = local_devices_join_uuids(devices, "opencl", ",");
    else
        mask = mem_strdup("");
    env_unset(env, CUDA_MASK);
    env_set(env, CUDA_MASK, mask ? mask : getenv(CUDA_MASK));
    free(mask);
    return true;
}

static const struct driver_probe PROBES[] = {
    {"cuda", "cuda", CUDA_LIBRARY, cuda_list_devices, CONFINEMENT_CHECKED},
    {"nvml", "nvml", NVML_LIBRARY, nvml_list_devices, CONFINEMENT_TRUSTED},
    {0},
};

static const char *const SETTINGS[] = {"CUDA_*", "NVIDIA_*", NULL};

const struct compute_api CUDA_API = {
    .name = "cuda",
    .title = "CUDA",
    .probes = PROBES,
    .reconcile = cuda_reconcile,
    .driver_path = "/sys/module/nvidia",
    .settings = SETTINGS,
    .confine = confine,
    .sensor = &NVML_SENSOR,
    .runner = &CUDA_RUNNER,
};
