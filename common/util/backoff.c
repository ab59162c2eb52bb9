#include "common/util/backoff.h"

#include <sodium.h>

int64_t backoff_delay(int64_t first, int64_t limit, int64_t doublings)
{
    int64_t delay = first;
    for (; doublings > 0 && delay > 0 && delay < limit; doublings--)
        delay = delay > limit / 2 ? limit : delay * 2;
    return delay < limit ? delay : limit;
}

int64_t backoff_jitter(int64_t delay, int64_t spread)
{
    return delay - randombytes_uniform(spread < UINT32_MAX ? (uint32_t)spread : UINT32_MAX);
}
