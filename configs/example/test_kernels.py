"""A small OpenCL library's tests, with two assumptions that not every device meets.

The tests know nothing about the farm. They use the first device that they find.
"""

import numpy as np
import pyopencl as cl
import pytest

SAXPY = """
__kernel void saxpy(__global REAL *y, __global const REAL *x)
{
    size_t i = get_global_id(0);
    y[i] += 3 * x[i];
}
"""

GROUP_SUM = """
__kernel void group_sum(__global int *sum, __global const int *x, __local int *partial)
{
    size_t i = get_local_id(0);
    partial[i] = x[i];
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step)
            partial[i] += partial[i + step];
    }
    if (i == 0)
        *sum = partial[0];
}
"""


@pytest.fixture(scope="module")
def queue():
    device = next(d for platform in cl.get_platforms() for d in platform.get_devices())
    return cl.CommandQueue(cl.Context([device]))


def upload(queue, array):
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(queue.context, flags, hostbuf=array)


def download(queue, buffer, like):
    array = np.empty_like(like)
    cl.enqueue_copy(queue, array, buffer)
    return array


def test_round_trip(queue):
    data = np.arange(1000, dtype=np.uint32) * 0x01020304
    np.testing.assert_array_equal(download(queue, upload(queue, data), data), data)


@pytest.mark.parametrize("real, dtype", [("float", np.float32), ("double", np.float64)],
                         ids=["float", "double"])
def test_saxpy(queue, real, dtype):
    """Assumes double precision, which is optional in OpenCL."""
    x = np.arange(256, dtype=dtype)
    y = upload(queue, np.ones_like(x))
    program = cl.Program(queue.context, SAXPY).build([f"-DREAL={real}"])
    program.saxpy(queue, x.shape, None, y, upload(queue, x))
    np.testing.assert_array_equal(download(queue, y, x), 1 + 3 * x)


@pytest.mark.parametrize("size", [64, 2048])
def test_group_sum(queue, size):
    """Assumes that a work-group can hold 2048 items. Many devices allow only 1024."""
    x = np.arange(size, dtype=np.int32)
    total = upload(queue, x[:1])
    program = cl.Program(queue.context, GROUP_SUM).build()
    program.group_sum(queue, x.shape, x.shape, total, upload(queue, x), cl.LocalMemory(x.nbytes))
    assert download(queue, total, x[:1])[0] == x.sum()
