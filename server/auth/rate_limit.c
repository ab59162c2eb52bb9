#include "server/auth/rate_limit.h"

#include <inttypes.h>

#include "common/os/log.h"
#include "common/util/units.h"

int64_t allowance_take(struct allowance *allowance, const char *token_name, int64_t per_minute,
                       int64_t now)
{
    int64_t elapsed = now - allowance->counted_at;
    int64_t regained = (elapsed < MINUTE ? elapsed : MINUTE) * per_minute;
    allowance->used = allowance->used > regained ? allowance->used - regained : 0;
    allowance->counted_at = now;

    int64_t excess = allowance->used + MINUTE - per_minute * MINUTE;
    if (excess <= 0) {
        allowance->used += MINUTE;
        return 0;
    }
    if (now >= allowance->quiet_until) {
        log_warning("the token %s is past max_writes, of %" PRId64 " a minute", token_name,
                    per_minute);
        allowance->quiet_until = now + MINUTE;
    }
    return (excess + per_minute - 1) / per_minute;
}
