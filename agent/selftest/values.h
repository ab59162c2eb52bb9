/* Arrays of the numbers that kernels read and write, and how two of them differ. */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

enum value_type { VALUE_U16, VALUE_U32, VALUE_U64, VALUE_F32, VALUE_F64 };

/* In the host's byte order. data is released with free(). */
struct values {
    enum value_type type;
    size_t count;
    void *data;
};

/* All zero. */
struct values values_make(enum value_type type, size_t count);
/* In bytes. */
size_t values_size(const struct values *values);

/* An element's bits. Every NaN gives the same ones, since devices differ in which they make. */
uint64_t values_get(const struct values *values, size_t i);
/* Stores as many of the low bits as fit. */
void values_set(struct values *values, size_t i, uint64_t bits);
void values_swap_bytes(struct values *values);

/* Both fail with the element's position, what it is, and what it should be. */
bool values_expect(const struct values *values, size_t i, uint64_t bits, struct error *error);
bool values_compare(const struct values *actual, const struct values *expected,
                    struct error *error);

/* The next 64 bits of the sequence that *state started as the seed of; the same on every host. */
uint64_t values_random(uint64_t *state);
