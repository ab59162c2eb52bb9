#include "server/scheduler/state/lifetime.h"

#include "common/util/units.h"

#define CLASS_BITS 4

int64_t lifetime_needed(const struct suite_spec *suite)
{
    return suite->timeout * (1 + suite->reruns);
}

int64_t lifetime_class(const struct suite_spec *suite)
{
    int64_t span = lifetime_needed(suite);
    int dropped = 0;
    while (span >> (dropped + CLASS_BITS))
        dropped++;
    int64_t eighth_start = span >> dropped << dropped;
    int64_t minute_start = (span - 1) / MINUTE * MINUTE + 1;
    return eighth_start > minute_start ? eighth_start : minute_start;
}

int64_t lifetime_end(const struct host *host)
{
    return host->lifetime.has_end ? host->lifetime.end : INT64_MAX;
}

bool lifetime_allows(const struct scheduler *scheduler, const struct host *host,
                     const struct job *job)
{
    return scheduler->dispatched_at + lifetime_needed(job->suite) <= lifetime_end(host);
}
