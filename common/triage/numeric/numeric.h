/* Analyses a failed comparison's numbers for swapped bytes, NaN, drift or out-of-range values. */
#pragma once

#include "common/triage/numeric/byte_swap.h"
#include "common/triage/triage.h"

/* In order of increasing priority. */
enum numeric_symptom {
    NUMERIC_NOTHING,
    NUMERIC_DRIFT,
    NUMERIC_OUT_OF_RANGE,
    NUMERIC_NAN,
    NUMERIC_SWAPPED,
};

/* Distinguishes wrong arrays that have no known symptom. */
enum numeric_pattern { PATTERN_NONE, PATTERN_ZEROS, PATTERN_REORDERED };

struct numeric_analysis {
    enum numeric_symptom symptom;
    const char *where; /* points into the text, unless the symptom is NUMERIC_NOTHING */
    struct drift drift;
    struct byte_swap swap;
    enum numeric_pattern pattern;
    bool has_labels; /* the values were labelled as actual and expected */
};

/* Pass `strict` for arbitrary output. Numbers then count only if the text reports a failure. */
void numeric_analyse(const char *text, bool strict, struct numeric_analysis *numeric);
