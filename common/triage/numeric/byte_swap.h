/* Whether one printed array is another with the bytes of each element reversed. */
#pragma once

#include "common/triage/numeric/printed_numbers.h"

struct byte_swap {
    const char *type;            /* "float32", "16-bit integer", ... */
    struct printed_pair example; /* the pair that shows it best */
};

/*
 * True only where chance would hardly give the same. widths are those of the printed dtypes, in
 * bits and or-ed together; no other is tried, unless it is 0.
 */
bool byte_swap_explains(const struct printed_pair *pairs, size_t count, int widths,
                        struct byte_swap *swap);
