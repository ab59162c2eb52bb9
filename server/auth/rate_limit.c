#include "server/auth/rate_limit.h"

#include <inttypes.h>

#include "common/os/log.h"
#include "common/util/units.h"

int64_t rate_limit_take(struct rate_limit *limit, const char *token_name, int64_t per_minute,
                        int64_t now)
{
    int64_t elapsed = now - limit->updated_at;
    int64_t refilled = (elapsed < MINUTE ? elapsed : MINUTE) * per_minute;
    limit->used = limit->used > refilled ? limit->used - refilled : 0;
    limit->updated_at = now;

    int64_t excess = limit->used + MINUTE - per_minute * MINUTE;
    if (excess <= 0) {
        limit->used += MINUTE;
        return 0;
    }
    if (now >= limit->next_warning_at) {
        log_warning("the token %s is past max_writes, of %" PRId64 " a minute", token_name,
                    per_minute);
        limit->next_warning_at = now + MINUTE;
    }
    return (excess + per_minute - 1) / per_minute;
}
