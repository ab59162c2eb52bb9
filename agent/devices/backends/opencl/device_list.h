/*
 * Lists OpenCL devices with identities that do not depend on their order. The probe and the layer
 * share this, so they agree; since the layer loads into jobs, it needs nothing but libc.
 */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdbool.h>

#include "agent/devices/backends/uuid.h"

#define OPENCL_DEVICE_LIMIT 256
#define OPENCL_NAME_SIZE 256

struct opencl_device {
    cl_platform_id platform;
    cl_device_id id;
    char platform_name[OPENCL_NAME_SIZE];
    char name[OPENCL_NAME_SIZE];
    char uuid[UUID_TEXT_SIZE]; /* empty if unknown */
    char pci[32];              /* empty if unknown */
    /* All of the above, then "#N" to tell apart devices that differ in nothing else. */
    char identity[3 * OPENCL_NAME_SIZE];
};

struct opencl_devices {
    struct opencl_device *all; /* from malloc */
    size_t count;
    size_t platform_count;
    cl_int failure; /* the last answer that was neither success nor "no device" */
};

/* Calls only clGetPlatformIDs, clGetPlatformInfo, clGetDeviceIDs and clGetDeviceInfo. */
struct opencl_devices opencl_list_devices(const cl_icd_dispatch *cl);

/* Whether a list of identities, one a line, holds the device's. */
bool opencl_is_listed(const struct opencl_device *device, const char *identities);

/* A text property without the spaces around it; empty if the device has none. */
void opencl_device_text(const cl_icd_dispatch *cl, cl_device_id device, cl_device_info property,
                        char text[OPENCL_NAME_SIZE]);
