/*
 * A fake of Apple's OpenCL framework, which programs call directly.
 *
 *   GPU_FAKE_OPENCL   the names of its GPUs, each ended by a semicolon
 */
#include <stdio.h>
#include <stdlib.h>

#define PLATFORM_NAME "Apple"
#include "tests/fakes/opencl_driver.h"

static char names[DEVICE_LIMIT][64];

static cl_uint list_cards(int cards[DEVICE_LIMIT])
{
    cl_uint count = 0;
    const char *name = getenv("GPU_FAKE_OPENCL");
    for (const char *end; name && (end = strchr(name, ';')); name = end + 1, count++) {
        snprintf(names[count], sizeof(names[count]), "%.*s", (int)(end - name), name);
        cards[count] = (int)count;
    }
    return count;
}

static cl_int describe_card(int card, cl_device_info property, const struct question *question)
{
    switch (property) {
    case CL_DEVICE_NAME:
    case CL_DEVICE_VENDOR:
        return answer_text(question, names[card]);
    case CL_DEVICE_TYPE:
        return answer(question, &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    default:
        return CL_INVALID_VALUE;
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count)
{
    return get_platform_ids(capacity, platforms, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info property, size_t size,
                         void *value, size_t *needed)
{
    return get_platform_info(platform, property, size, value, needed);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint capacity,
                      cl_device_id *ids, cl_uint *count)
{
    return get_device_ids(platform, type, capacity, ids, count);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info property, size_t size, void *value,
                       size_t *needed)
{
    return get_device_info(device, property, size, value, needed);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
