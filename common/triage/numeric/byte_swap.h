/* Detects that one printed array equals another with the bytes of each element reversed. */
#pragma once

#include "common/triage/numeric/printed_numbers.h"

struct byte_swap {
    const char *type;            /* such as "float32" or "16-bit integer" */
    struct printed_pair example; /* the pair that shows it best */
};

/* Returns true only if the match is very unlikely to be chance. `widths` is the bitwise OR of the
 * printed dtypes' widths in bits. Only those widths are tried, unless it is 0. */
bool byte_swap_explains(const struct printed_pair *pairs, size_t count, int widths,
                        struct byte_swap *swap);
