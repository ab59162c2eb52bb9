/* The part of the CUDA Driver API that runs kernels, declared in the manner of
 * agent/devices/backends/cuda/driver.h. */
#pragma once

#include "agent/devices/backends/cuda/driver.h"

#ifndef CUDA_VENDOR_HEADER
typedef int CUjit_option;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;

#define CUDA_ERROR_OUT_OF_MEMORY 2
#define CUDA_ERROR_DEVICE_UNAVAILABLE 46
#define CUDA_ERROR_JIT_COMPILER_NOT_FOUND 221
#define CUDA_ERROR_JIT_COMPILATION_DISABLED 223
#define CU_JIT_ERROR_LOG_BUFFER 5
#define CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES 6
#endif

struct cuda_compute {
    CUresult (*context_retain)(CUcontext *context, CUdevice device);
    CUresult (*context_set)(CUcontext context);
    CUresult (*synchronize)(void);
    CUresult (*module_load)(CUmodule *module, const void *image, unsigned option_count,
                            CUjit_option *options, void **values);
    CUresult (*module_function)(CUfunction *function, CUmodule module, const char *name);
    CUresult (*memory_info)(size_t *available, size_t *total);
    CUresult (*allocate)(CUdeviceptr *memory, size_t size);
    CUresult (*release)(CUdeviceptr memory);
    CUresult (*copy_in)(CUdeviceptr to, const void *from, size_t size);
    CUresult (*copy_out)(void *to, CUdeviceptr from, size_t size);
    CUresult (*launch)(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                       CUstream stream, void **arguments, void **extra);
};

bool cuda_bind_compute(const struct cuda *cuda, struct cuda_compute *compute, struct error *error);
