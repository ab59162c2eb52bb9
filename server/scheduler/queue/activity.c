#include "server/scheduler/queue/activity.h"

#include "common/util/text.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/state/lifetime.h"

/* The first few are the states of devices. */
static const char *const WORDS[ACTIVITY_COUNT] = {
    [ACTIVITY_BUSY] = "busy",
    [ACTIVITY_OFFLINE] = "offline",
    [ACTIVITY_MISSING] = "missing",
    [ACTIVITY_HELD] = "held",
    [ACTIVITY_DRAINING] = "draining",
    [ACTIVITY_QUARANTINED] = "quarantined",
    [ACTIVITY_RESERVED] = "reserved for a job of several devices",
    [ACTIVITY_WITHHELD] = "waiting for its host",
    [ACTIVITY_TOO_BRIEF] = "on an agent that stops too soon",
};

static enum activity by_state(const struct device *device)
{
    int index = text_index(WORDS, device_state_name(device));
    return index >= 0             ? (enum activity)index
           : device->reserved_for ? ACTIVITY_RESERVED
                                  : ACTIVITY_WITHHELD;
}

enum activity activity_of(const struct device *device)
{
    return device->host->term.has_end || placeholder_is_device(device) ? ACTIVITY_DEPENDS
                                                                    : by_state(device);
}

enum activity activity_for(const struct scheduler *scheduler, const struct job *job,
                           const struct device *device)
{
    enum activity activity = by_state(device);
    bool is_working =
        activity == ACTIVITY_BUSY || activity == ACTIVITY_RESERVED || activity == ACTIVITY_WITHHELD;
    return is_working && !terms_allow(scheduler, device->host, job) ? ACTIVITY_TOO_BRIEF : activity;
}

const char *activity_words(enum activity activity)
{
    return WORDS[activity];
}
