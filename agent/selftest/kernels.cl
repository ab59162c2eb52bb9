/*
 * The self-test's kernels, in OpenCL C 1.1. make-ptx.sh compiles this same file for CUDA, and
 * reference.c computes the same answers, bit for bit.
 *
 * Every kernel takes (in, out, count), and works in groups of any power of two up to GROUP_LIMIT.
 */

/* reference.h and agent/devices/backends/runner.h have the same constants. */
#define GROUP_LIMIT 256
#define TILE 16
#define BIN_COUNT 16
#define ATOMIC_SUM 16
#define ATOMIC_MAXIMUM 17
#define ATOMIC_PARITY 18
#define ATOMIC_NEXT_TICKET 19
#define ATOMIC_TICKETS 20

#if defined(__OPENCL_C_VERSION__) && __OPENCL_C_VERSION__ >= 120
#define INTERNAL static
#else
#define INTERNAL
#endif

/* These multiply, because a plain copy would look correct in either byte order. */
__kernel void round_trip_16(__global const ushort *in, __global ushort *out, uint count)
{
    uint i = get_global_id(0);
    if (i < count)
        out[i] = (ushort)(in[i] * 0x9e37u + i);
}

__kernel void round_trip_32(__global const uint *in, __global uint *out, uint count)
{
    uint i = get_global_id(0);
    if (i < count)
        out[i] = in[i] * 0x9e3779b9u + i;
}

#ifdef HAS_INT64
__kernel void round_trip_64(__global const ulong *in, __global ulong *out, uint count)
{
    uint i = get_global_id(0);
    if (i < count)
        out[i] = in[i] * 0x9e3779b97f4a7c15ul + i;
}
#endif

/* Each group computes the sum and maximum of one row of count values. Only the sum keeps a NaN. */
__kernel void reduce_rows(__global const float *in, __global float *out, uint count)
{
    __local float sums[GROUP_LIMIT];
    __local float maxima[GROUP_LIMIT];
    uint row = get_group_id(0);
    uint item = get_local_id(0);
    uint size = get_local_size(0);

    float sum = 0.0f;
    float maximum = -INFINITY;
    for (uint column = item; column < count; column += size) {
        sum += in[row * count + column];
        maximum = fmax(maximum, in[row * count + column]);
    }
    sums[item] = sum;
    maxima[item] = maximum;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint reach = size / 2; reach > 0; reach /= 2) {
        if (item < reach) {
            sums[item] += sums[item + reach];
            maxima[item] = fmax(maxima[item], maxima[item + reach]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (item == 0) {
        out[2 * row] = sums[0];
        out[2 * row + 1] = maxima[0];
    }
}

/* Philox4x32-10. The input is four words of counter and two words of key. */
INTERNAL uint4 philox(__global const uint *in)
{
    uint4 x = (uint4)(in[0], in[1], in[2], in[3]);
    uint key_0 = in[4];
    uint key_1 = in[5];
    for (uint turn = 0; turn < 10; turn++) {
        x = (uint4)(mul_hi(0xcd9e8d57u, x.s2) ^ x.s1 ^ key_0, 0xcd9e8d57u * x.s2,
                    mul_hi(0xd2511f53u, x.s0) ^ x.s3 ^ key_1, 0xd2511f53u * x.s0);
        key_0 += 0x9e3779b9u;
        key_1 += 0xbb67ae85u;
    }
    return x;
}

__kernel void random_words(__global const uint *in, __global uint *out, uint count)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    uint4 x = philox(in + 6 * i);
    out[4 * i] = x.s0;
    out[4 * i + 1] = x.s1;
    out[4 * i + 2] = x.s2;
    out[4 * i + 3] = x.s3;
}

/* Returns a value in [0, 1). It uses only the top 24 bits, because more could round up to 1. */
INTERNAL float to_unit(uint word)
{
    return (float)(word >> 8) * 0x1p-24f;
}

__kernel void random_floats(__global const uint *in, __global float *out, uint count)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    uint4 x = philox(in + 6 * i);
    out[4 * i] = to_unit(x.s0);
    out[4 * i + 1] = to_unit(x.s1);
    out[4 * i + 2] = to_unit(x.s2);
    out[4 * i + 3] = to_unit(x.s3);
}

/* in holds two count-by-count matrices. Each group computes one tile of their product. */
__kernel void matrix_product(__global const float *in, __global float *out, uint count)
{
    __local float left[TILE * TILE];
    __local float right[TILE * TILE];
    __local float sums[TILE * TILE];
    uint tiles = (count + TILE - 1) / TILE;
    uint top = (uint)get_group_id(0) / tiles * TILE;
    uint edge = (uint)get_group_id(0) % tiles * TILE;
    uint item = get_local_id(0);
    uint size = get_local_size(0);

    for (uint cell = item; cell < TILE * TILE; cell += size)
        sums[cell] = 0.0f;
    for (uint step = 0; step < count; step += TILE) {
        for (uint cell = item; cell < TILE * TILE; cell += size) {
            uint y = cell / TILE;
            uint x = cell % TILE;
            bool in_left = top + y < count && step + x < count;
            bool in_right = step + y < count && edge + x < count;
            left[cell] = in_left ? in[(top + y) * count + step + x] : 0.0f;
            right[cell] = in_right ? in[(count + step + y) * count + edge + x] : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint cell = item; cell < TILE * TILE; cell += size) {
            float sum = sums[cell];
            for (uint k = 0; k < TILE; k++)
                sum += left[cell / TILE * TILE + k] * right[k * TILE + cell % TILE];
            sums[cell] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (uint cell = item; cell < TILE * TILE; cell += size) {
        uint y = top + cell / TILE;
        uint x = edge + cell % TILE;
        if (y < count && x < count)
            out[y * count + x] = sums[cell];
    }
}

/* out starts as zeros. Each work item also draws a ticket, and all tickets must differ. */
__kernel void atomics(__global const uint *in, __global uint *out, uint count)
{
    __local uint bins[BIN_COUNT];
    uint i = get_global_id(0);
    uint item = get_local_id(0);
    uint size = get_local_size(0);

    for (uint bin = item; bin < BIN_COUNT; bin += size)
        bins[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < count) {
        uint value = in[i];
        atomic_add(&bins[value % BIN_COUNT], 1u);
        atomic_add(&out[ATOMIC_SUM], value);
        atomic_max(&out[ATOMIC_MAXIMUM], value);
        atomic_xor(&out[ATOMIC_PARITY], value);
        uint ticket = atomic_add(&out[ATOMIC_NEXT_TICKET], 1u);
        if (ticket < count)
            atomic_add(&out[ATOMIC_TICKETS + ticket], 1u);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = item; bin < BIN_COUNT; bin += size)
        atomic_add(&out[bin], bins[bin]);
}

#ifdef HAS_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

/* Each step must be rounded correctly, and in this order no two of them can be fused. */
__kernel void fp64(__global const double *in, __global double *out, uint count)
{
    uint i = get_global_id(0);
    if (i < count)
        out[i] = (in[2 * i] + in[2 * i + 1]) * in[2 * i] / in[2 * i + 1];
}
#endif

/* in and out may be the same buffer. */
__kernel void invert(__global const uint *in, __global uint *out, uint count)
{
    uint i = get_global_id(0);
    if (i < count)
        out[i] = ~in[i];
}
