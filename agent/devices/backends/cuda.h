/* The parts of the CUDA backend that its descriptor in cuda.c refers to. They are in cuda/. */
#pragma once

#include "agent/devices/backends/compute_api.h"

#define CUDA_LIBRARY "libcuda.so.1"
#define NVML_LIBRARY "libnvidia-ml.so.1"
#define CUDA_MASK "CUDA_VISIBLE_DEVICES"

bool cuda_list_devices(struct vec *views, struct error *error);
/* Lists each card and MIG slice, and then one view with is_fallback set. */
bool nvml_list_devices(struct vec *views, struct error *error);

/*
 * NVML is not a compute API, so this removes its views. It first copies their driver versions and
 * sensors to the other views of the same cards, and replaces each card that has MIG enabled with
 * its slices. It adds a problem for each card that should be a device but cannot be used.
 */
void cuda_reconcile(struct vec *views, const struct env *env, struct strings *problems);

extern const struct sensor NVML_SENSOR;
extern const struct runner CUDA_RUNNER;
