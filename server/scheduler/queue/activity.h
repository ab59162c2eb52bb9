/* Within server/scheduler: what a device is doing, as a job that waits for it sees that. */
#pragma once

#include "server/scheduler/scheduler.h"

enum activity {
    ACTIVITY_BUSY,
    ACTIVITY_OFFLINE,
    ACTIVITY_MISSING,
    ACTIVITY_HELD,
    ACTIVITY_DRAINING,
    ACTIVITY_QUARANTINED,
    ACTIVITY_RESERVED,
    ACTIVITY_WITHHELD, /* idle, but its host runs one device job at a time, or has failed the job */
    ACTIVITY_TOO_BRIEF,
    ACTIVITY_DEPENDS, /* on the job: its agent has a lifetime, or it stands in for a pool */
    ACTIVITY_COUNT,
};

/* For any job, and so never ACTIVITY_TOO_BRIEF. */
enum activity activity_of(const struct device *device);
/* Of a device that is no stand-in, and so never ACTIVITY_DEPENDS. */
enum activity activity_for(const struct scheduler *scheduler, const struct job *job,
                           const struct device *device);
/* To follow "is", or a number of devices. */
const char *activity_words(enum activity activity);
