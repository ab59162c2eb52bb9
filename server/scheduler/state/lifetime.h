/*
 * Some agents have a limited lifetime, such as those in a Slurm allocation. Such an agent only gets
 * jobs that are certain to end before it stops.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/* The longest that a job of the suite can occupy its device, including its reruns. */
int64_t lifetime_needed(const struct suite_spec *suite);
/*
 * Rounds lifetime_needed() down to a class. Jobs of one class share a queue, where a job that is
 * too long for an agent blocks the jobs behind it, so classes are narrow. A class is at most an
 * eighth of its value wide, and never crosses a whole minute, since pools' limits are in minutes.
 */
int64_t lifetime_class(const struct suite_spec *suite);

/* When the host's agent stops, on the steady clock; INT64_MAX if it has no limit. */
int64_t lifetime_end(const struct host *host);
/* Whether the host's agent lives long enough for the job, if the job starts now. */
bool lifetime_allows(const struct scheduler *scheduler, const struct host *host,
                     const struct job *job);
