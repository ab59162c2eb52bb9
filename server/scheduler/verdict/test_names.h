/*
 * Within server/scheduler. Some suites put their device in each test's name, as PyOpenCL's do:
 * "test_sum[<pyopencl.Device 'A100' on 'NVIDIA CUDA'>]". One test would then be another on each
 * kind of device, so the attempt's own model and platform, where quoted, give way to placeholders.
 */
#pragma once

#include "common/protocol/result.h"

void test_names_generalise(struct results *results, const json_t *attrs);
/* The name as that device's runner has it, for the caller to free. */
char *test_names_specialise(const char *name, const json_t *attrs);
