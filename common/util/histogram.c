#include "common/util/histogram.h"

const struct histogram_scale HISTOGRAM_SHORT = {
    {0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10}};
const struct histogram_scale HISTOGRAM_LONG = {{1, 5, 15, 60, 300, 900, 1800, 3600, 14400, 86400}};

void histogram_add(struct histogram *histogram, const struct histogram_scale *scale, double seconds)
{
    int bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && seconds > scale->bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += seconds;
}
