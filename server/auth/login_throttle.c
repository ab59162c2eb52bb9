#include "server/auth/login_throttle.h"

#include <string.h>

#include "common/os/log.h"
#include "common/util/map.h"
#include "common/util/units.h"

#define LIMIT_PER_MINUTE 600

int64_t login_throttle_record(struct login_throttle *throttle, const char *address, int64_t now)
{
    size_t index = map_keyed_hash(address, strlen(address)) % ARRAY_SIZE(throttle->slots);
    struct throttle_slot *slot = &throttle->slots[index];
    if (now >= slot->window_end)
        *slot = (struct throttle_slot){.window_end = now + MINUTE};
    if (++slot->count == LIMIT_PER_MINUTE + 1)
        log_warning("%s has sent more than %d wrong tokens within a minute", address,
                    LIMIT_PER_MINUTE);
    return slot->count > LIMIT_PER_MINUTE ? slot->window_end - now : 0;
}
