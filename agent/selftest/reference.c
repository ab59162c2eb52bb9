#include "agent/selftest/reference.h"

#include <math.h>
#include <string.h>

/* Applies most of MurmurHash3's finalizer, and then a multiply-add. */
void reference_canary(const void *input, void *output, uint32_t count)
{
    const uint32_t *in = input;
    uint32_t *out = output;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t x = in[i] + i;
        x = (x ^ (x >> 16)) * 0x85ebca6bU;
        x = (x ^ (x >> 13)) * 0xc2b2ae35U;
        float value = (float)(x >> 20) * 0.375F + 1;
        uint32_t bits;
        memcpy(&bits, &value, sizeof(bits));
        out[i] = x ^ bits;
    }
}

void reference_round_trip_16(const void *input, void *output, uint32_t count)
{
    const uint16_t *in = input;
    uint16_t *out = output;
    for (uint32_t i = 0; i < count; i++)
        out[i] = (uint16_t)(in[i] * 0x9e37U + i);
}

void reference_round_trip_32(const void *input, void *output, uint32_t count)
{
    const uint32_t *in = input;
    uint32_t *out = output;
    for (uint32_t i = 0; i < count; i++)
        out[i] = in[i] * 0x9e3779b9U + i;
}

void reference_round_trip_64(const void *input, void *output, uint32_t count)
{
    const uint64_t *in = input;
    uint64_t *out = output;
    for (uint32_t i = 0; i < count; i++)
        out[i] = in[i] * 0x9e3779b97f4a7c15U + i;
}

void reference_reduce_rows(const void *input, void *output, uint32_t count)
{
    const float *in = input;
    float *out = output;
    for (size_t row = 0; row < ROW_COUNT; row++) {
        float sum = 0;
        float maximum = -INFINITY;
        for (size_t i = row * count; i < (row + 1) * count; i++) {
            sum += in[i];
            maximum = in[i] > maximum ? in[i] : maximum;
        }
        out[2 * row] = sum;
        out[2 * row + 1] = maximum;
    }
}

/*
 * Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The input is four words of counter and two
 * words of key.
 */
static void philox(const uint32_t in[6], uint32_t x[4])
{
    memcpy(x, in, 4 * sizeof(*x));
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)0xd2511f53U * x[0];
        uint64_t third = (uint64_t)0xcd9e8d57U * x[2];
        x[0] = (uint32_t)(third >> 32) ^ x[1] ^ (in[4] + round * 0x9e3779b9U);
        x[1] = (uint32_t)third;
        x[2] = (uint32_t)(first >> 32) ^ x[3] ^ (in[5] + round * 0xbb67ae85U);
        x[3] = (uint32_t)first;
    }
}

void reference_random_words(const void *input, void *output, uint32_t count)
{
    const uint32_t *in = input;
    uint32_t *out = output;
    for (size_t i = 0; i < count; i++)
        philox(in + 6 * i, out + 4 * i);
}

void reference_random_floats(const void *input, void *output, uint32_t count)
{
    const uint32_t *in = input;
    float *out = output;
    for (size_t i = 0; i < count; i++) {
        uint32_t words[4];
        philox(in + 6 * i, words);
        for (size_t word = 0; word < 4; word++)
            out[4 * i + word] = (float)(words[word] >> 8) * 0x1p-24F;
    }
}

void reference_matrix_product(const void *input, void *output, uint32_t count)
{
    const float *left = input;
    const float *right = left + (size_t)count * count;
    float *out = output;
    for (size_t y = 0; y < count; y++) {
        for (size_t x = 0; x < count; x++) {
            float sum = 0;
            for (size_t k = 0; k < count; k++)
                sum += left[y * count + k] * right[k * count + x];
            out[y * count + x] = sum;
        }
    }
}

void reference_atomics(const void *input, void *output, uint32_t count)
{
    const uint32_t *in = input;
    uint32_t *out = output;
    for (uint32_t i = 0; i < count; i++) {
        out[in[i] % BIN_COUNT]++;
        out[ATOMIC_SUM] += in[i];
        if (in[i] > out[ATOMIC_MAXIMUM])
            out[ATOMIC_MAXIMUM] = in[i];
        out[ATOMIC_PARITY] ^= in[i];
        out[ATOMIC_NEXT_TICKET]++;
        out[ATOMIC_TICKETS + i]++;
    }
}

void reference_fp64(const void *input, void *output, uint32_t count)
{
    const double *in = input;
    double *out = output;
    for (size_t i = 0; i < count; i++)
        out[i] = (in[2 * i] + in[2 * i + 1]) * in[2 * i] / in[2 * i + 1];
}

void reference_invert(const void *input, void *output, uint32_t count)
{
    const uint32_t *in = input;
    uint32_t *out = output;
    for (uint32_t i = 0; i < count; i++)
        out[i] = ~in[i];
}
