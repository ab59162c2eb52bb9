/* Counts durations in fixed buckets. A zeroed struct is empty; give it one scale all its life. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_BOUNDS 10

/* The buckets' upper bounds, in seconds. */
struct histogram_scale {
    double bounds[HISTOGRAM_BOUNDS];
};

/* From a millisecond to ten seconds; and from a second to a day. */
extern const struct histogram_scale HISTOGRAM_SHORT, HISTOGRAM_LONG;

struct histogram {
    int64_t counts[HISTOGRAM_BOUNDS + 1]; /* not cumulative; the last is for what exceeds all */
    double sum;
};

void histogram_add(struct histogram *histogram, const struct histogram_scale *scale,
                   double seconds);
