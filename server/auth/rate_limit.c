#include "server/auth/rate_limit.h"

#include <inttypes.h>
#include <string.h>

#include "common/os/log.h"
#include "common/util/map.h"
#include "common/util/units.h"

#define INVALID_TOKENS_PER_MINUTE 600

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

int64_t login_throttle_record(struct login_throttle *throttle, const char *address, int64_t now)
{
    size_t index = map_keyed_hash(address, strlen(address)) % ARRAY_SIZE(throttle->slots);
    struct throttle_slot *slot = &throttle->slots[index];
    if (now >= slot->window_end)
        *slot = (struct throttle_slot){.window_end = now + MINUTE};
    if (++slot->count == INVALID_TOKENS_PER_MINUTE + 1)
        log_warning("%s has sent more than %d wrong tokens within a minute", address,
                    INVALID_TOKENS_PER_MINUTE);
    return slot->count > INVALID_TOKENS_PER_MINUTE ? slot->window_end - now : 0;
}
