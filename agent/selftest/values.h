/* Typed arrays that kernels read and write, and functions to compare them. */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

enum value_type { VALUE_U16, VALUE_U32, VALUE_U64, VALUE_F32, VALUE_F64 };

/* The elements are in the host's byte order. The owner frees data. */
struct values {
    enum value_type type;
    size_t count;
    void *data;
};

/* Returns an array of zeros. */
struct values values_make(enum value_type type, size_t count);
/* Returns the size in bytes. */
size_t values_size(const struct values *values);

/* Returns an element's bits. All NaNs give the same bits, because devices' NaNs differ. */
uint64_t values_get(const struct values *values, size_t i);
/* Stores as many of the low bits as fit. */
void values_set(struct values *values, size_t i, uint64_t bits);
void values_swap_bytes(struct values *values);

/* On a mismatch, the error names the element and its actual and expected values. */
bool values_expect(const struct values *values, size_t i, uint64_t bits, struct error *error);
bool values_compare(const struct values *actual, const struct values *expected,
                    struct error *error);

/*
 * Returns the next 64 bits of a random sequence that is the same on every host. *state starts as
 * the seed.
 */
uint64_t values_random(uint64_t *state);
