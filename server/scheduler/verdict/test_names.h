/*
 * Some suites put their device in each test's name, as PyOpenCL's do:
 * "test_sum[<pyopencl.Device 'A100' on 'NVIDIA CUDA'>]". The same test would then have a different
 * name on each kind of device, and could not be compared across them.
 */
#pragma once

#include "common/protocol/attributes.h"
#include "common/protocol/result.h"

/* Replaces the device's quoted model and platform with '{model}' and '{opencl_platform}'. */
void test_names_generalise(struct results *results, const struct attributes *attrs);
/* Does the reverse for one name. The caller frees the result. */
char *test_names_specialise(const char *name, const struct attributes *attrs);
