/* The part of the CUDA Driver API that we call, declared here so that no toolkit is needed. */
#pragma once

#include "common/util/error.h"

/* A test defines CUDA_VENDOR_HEADER, to hold the prototypes below against NVIDIA's own. */
#ifdef CUDA_VENDOR_HEADER
#include CUDA_VENDOR_HEADER
#else
typedef int CUresult;
typedef int CUdevice;
typedef int CUdevice_attribute;
typedef struct {
    char bytes[16];
} CUuuid;

#define CUDA_ERROR_NO_DEVICE 100
#define CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR 75
#define CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR 76
#endif

/* Enough to list devices. */
struct cuda {
    void *library;
    CUresult (*init)(unsigned flags);
    CUresult (*driver_version)(int *version);
    CUresult (*device_count)(int *count);
    CUresult (*device_get)(CUdevice *device, int ordinal);
    CUresult (*device_name)(char *name, int size, CUdevice device);
    CUresult (*device_attribute)(int *value, CUdevice_attribute attribute, CUdevice device);
    CUresult (*device_memory)(size_t *bytes, CUdevice device);
    CUresult (*device_uuid)(CUuuid *uuid, CUdevice device);
    CUresult (*device_pci)(char *address, int size, CUdevice device);
};

/* Loads and starts the driver. Fails with ERROR_NOT_FOUND if there is none, or it has no device. */
bool cuda_open(struct cuda *cuda, struct error *error);

/* Returns whether result is success, and otherwise sets an error that names the call. */
bool cuda_check(CUresult result, const char *call, struct error *error);
