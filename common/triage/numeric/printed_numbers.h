/* Parses numbers and arrays as test frameworks print them, and records their printed precision. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRINTED_LIMIT 64

struct printed_number {
    double value;
    double rounding_error;   /* half a unit of its last digit */
    unsigned long long bits; /* in two's complement, if it is an integer */
    bool is_integer;         /* it has no point and no exponent */
    unsigned char part;      /* the number of ellipses before it in its array */
};

/* A single number, or the first numbers of an array in the order printed. */
struct printed_value {
    struct printed_number numbers[PRINTED_LIMIT];
    size_t count;
    bool is_array;
    bool is_complete;  /* the last number here is the array's last */
    int width;         /* in bits, if a dtype gives it; otherwise 0 */
    const char *start; /* including any wrapper, such as "array(" */
    const char *end;
};

/* Parses the first number or array at or after `at`. Returns false if there is none. */
bool printed_numbers_next(const char *text, const char *at, struct printed_value *printed);

struct printed_pair {
    struct printed_number a, b;
};

/* Fills `pairs` with the numbers at the same positions in both values. Returns their count. */
size_t printed_numbers_align(const struct printed_value *a, const struct printed_value *b,
                             struct printed_pair pairs[PRINTED_LIMIT]);
