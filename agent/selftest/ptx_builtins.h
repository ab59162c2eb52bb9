/*
 * Defines the parts of OpenCL C that the kernels use, with clang's NVPTX builtins. Only make-ptx.sh
 * uses this file.
 */
#pragma once

#define HAS_INT64
#define HAS_FP64

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef uint uint4 __attribute__((ext_vector_type(4)));

/* Every launch has one dimension. */
#define get_local_id(dimension) ((uint)__nvvm_read_ptx_sreg_tid_x())
#define get_local_size(dimension) ((uint)__nvvm_read_ptx_sreg_ntid_x())
#define get_group_id(dimension) ((uint)__nvvm_read_ptx_sreg_ctaid_x())
#define get_global_id(dimension) (get_group_id(0) * get_local_size(0) + get_local_id(0))
#define barrier(fence) __syncthreads()

#define INFINITY __builtin_inff()
#define as_uint(value) __builtin_astype(value, uint)
#define fmax(a, b) __builtin_fmaxf(a, b)
#define mul_hi(a, b) __nvvm_mulhi_ui(a, b)

#define atomic_add(place, value) __sync_fetch_and_add(place, value)
#define atomic_max(place, value) __sync_fetch_and_umax(place, value)
#define atomic_xor(place, value) __sync_fetch_and_xor(place, value)
