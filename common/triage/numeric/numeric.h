/* What the numbers in a failed comparison say: swapped bytes, NaN, drift, or values out of range.
 */
#pragma once

#include "common/triage/numeric/byte_swap.h"
#include "common/triage/triage.h"

/* The later says more. */
enum numeric_symptom {
    NUMERIC_NOTHING,
    NUMERIC_DRIFT,
    NUMERIC_OUT_OF_RANGE,
    NUMERIC_NAN,
    NUMERIC_SWAPPED,
};

/* What tells one wrong array from another, where there is no verdict. */
enum numeric_pattern { PATTERN_NONE, PATTERN_ZEROS, PATTERN_REORDERED };

struct numeric_analysis {
    enum numeric_symptom symptom;
    const char *where; /* in the text, unless the verdict is NUMERIC_NOTHING */
    struct drift drift;
    struct byte_swap swap;
    enum numeric_pattern pattern;
    bool has_labels; /* values were named as the actual and the expected one */
};

/* With wary set, the text is any output, in which numbers count only beside signs of a failure. */
void numeric_analyse(const char *text, bool strict, struct numeric_analysis *numeric);
