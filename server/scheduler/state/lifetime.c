#include "server/scheduler/state/lifetime.h"

#include "common/util/units.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/queue/fleet.h"

#define CLASS_BITS 4

int64_t terms_span(const struct suite_spec *suite)
{
    return suite->timeout * (1 + suite->reruns);
}

int64_t terms_span_class(const struct suite_spec *suite)
{
    int64_t span = terms_span(suite);
    int dropped = 0;
    while (span >> (dropped + CLASS_BITS))
        dropped++;
    int64_t eighth_start = span >> dropped << dropped;
    int64_t minute_start = (span - 1) / MINUTE * MINUTE + 1;
    return eighth_start > minute_start ? eighth_start : minute_start;
}

int64_t terms_end(const struct host *host)
{
    return host->term.has_end ? host->term.end : INT64_MAX;
}

bool terms_allow(const struct scheduler *scheduler, const struct host *host, const struct job *job)
{
    return scheduler->dispatched_at + terms_span(job->suite) <= terms_end(host);
}

void terms_take_poll(struct scheduler *scheduler, struct host *host, const struct legacy_sync_poll *poll,
                     struct instant now)
{
    struct term *term = &host->term;
    term->has_end = poll->time_left > 0;
    term->end = now.steady + poll->time_left;
    term->one_job = poll->one_job;
    term->finishing |= poll->finishing || (poll->one_job && host->attempts.count);
    /* It waits to hear that no rerun follows. */
    if (poll->finishing && !host->attempts.count && !poll->held_count)
        changed_desired_state(scheduler, host);
}

void terms_dismiss(struct scheduler *scheduler, struct host *host)
{
    host->term.finishing = true;
    fleet_refresh_host(scheduler, host);
    changed_desired_state(scheduler, host);
}

void terms_note_grant(struct scheduler *scheduler, struct host *host)
{
    if (host->term.one_job)
        terms_dismiss(scheduler, host);
}

bool scheduler_dismiss(struct scheduler *scheduler, struct host *host, struct instant now, struct error *error)
{
    if (!host->online)
        return error_set(error, ERROR_CONFLICT,
                         "the agent on %s is not connected, so it cannot be told; send it SIGUSR1, "
                         "or drain the host",
                         host->name);
    terms_dismiss(scheduler, host);
    attempts_dispatch(scheduler, now); /* a job that waited for this host may now take another */
    return true;
}
