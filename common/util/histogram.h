/* Counts durations in fixed buckets. A zeroed struct is empty. Always use the same scale for it. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_BOUNDS 10

/* The buckets' upper bounds, in seconds. */
struct histogram_scale {
    double bounds[HISTOGRAM_BOUNDS];
};

/* The short scale spans a millisecond to ten seconds, and the long one a second to a day. */
extern const struct histogram_scale HISTOGRAM_SHORT, HISTOGRAM_LONG;

struct histogram {
    int64_t counts[HISTOGRAM_BOUNDS + 1]; /* not cumulative; the last bucket has no upper bound */
    double sum;
};

void histogram_add(struct histogram *histogram, const struct histogram_scale *scale,
                   double seconds);
