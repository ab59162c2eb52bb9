/*
 * Reference implementations of the kernels. They run on the host, in its byte order, and use only
 * libc.
 */
#pragma once

#include <stdint.h>

/* kernels.cl has the same constants. */
#define TILE 16
#define BIN_COUNT 16
#define ATOMIC_SUM 16
#define ATOMIC_MAXIMUM 17
#define ATOMIC_PARITY 18
#define ATOMIC_NEXT_TICKET 19
#define ATOMIC_TICKETS 20

/* reduce_rows is launched with one work group for each row. */
#define ROW_COUNT 16

/* Each computes the output of one whole launch of the kernel with the same name. */
typedef void reference_kernel(const void *input, void *output, uint32_t count);
reference_kernel reference_canary, reference_round_trip_16, reference_round_trip_32,
    reference_round_trip_64, reference_reduce_rows, reference_random_words, reference_random_floats,
    reference_matrix_product, reference_atomics, reference_fp64, reference_invert;
