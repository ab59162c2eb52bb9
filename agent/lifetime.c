#include "agent/lifetime.h"

#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/text.h"

/* How long to wait for an unresponsive server to accept the agent, and to confirm its exit. */
#define STARTUP_TIMEOUT (2 * MINUTE)
#define EXIT_TIMEOUT (5 * SECOND)

static void leave(struct lifetime *lifetime)
{
    timer_stop(lifetime->idle_timer);
    log_info("stopping, with no job left");
    sync_client_leave(lifetime->sync);
}

static void on_idle(void *context)
{
    struct lifetime *lifetime = context;
    if (lifetime->finishing)
        leave(lifetime);
    else
        lifetime_finish(lifetime, "it has been idle");
}

void lifetime_start(struct lifetime *lifetime, uv_loop_t *loop, loop_callback *expired,
                    void *context)
{
    int64_t duration = lifetime->settings->duration;
    lifetime->idle_timer = timer_open(loop, on_idle, lifetime);
    lifetime->end_timer = timer_open(loop, expired, context);
    lifetime->end = clock_monotonic() + duration;
    if (duration)
        timer_start(lifetime->end_timer, duration);
}

void lifetime_close(struct lifetime *lifetime)
{
    timer_close(&lifetime->idle_timer);
    timer_close(&lifetime->end_timer);
}

void lifetime_update(struct lifetime *lifetime)
{
    const struct lifetime_settings *settings = lifetime->settings;
    timer_stop(lifetime->idle_timer);
    if (!lifetime->active)
        return;
    if (lifetime->attempts->all.count) {
        lifetime->finishing |= settings->one_job;
    } else if (lifetime->finishing) {
        sync_client_poll_now(lifetime->sync);
        timer_start(lifetime->idle_timer, EXIT_TIMEOUT);
    } else if (settings->idle_timeout) {
        timer_start(lifetime->idle_timer,
                    settings->idle_timeout + (lifetime->ready ? 0 : STARTUP_TIMEOUT));
    }
}

void lifetime_finish(struct lifetime *lifetime, const char *reason)
{
    if (lifetime->finishing)
        return;
    size_t count = lifetime->attempts->all.count;
    log_info("taking no new job, as %s; %zu job%s to finish", reason, count,
             text_plural((int64_t)count));
    lifetime->finishing = true;
    sync_client_poll_now(lifetime->sync);
    lifetime_update(lifetime);
}

static bool is_checking_a_device(const struct sync_poll *poll)
{
    for (size_t i = 0; i < poll->health_count; i++) {
        if (poll->health[i].state == HEALTH_CHECKING)
            return true;
    }
    return false;
}

void lifetime_describe(struct lifetime *lifetime, struct sync_poll *poll, bool accepted)
{
    int64_t left = lifetime->end - clock_monotonic();
    poll->time_left = !lifetime->settings->duration ? 0 : left > 0 ? left : 1;
    poll->one_job = lifetime->settings->one_job;
    poll->finishing = lifetime->finishing;
    if (lifetime->ready || lifetime->finishing || !accepted || is_checking_a_device(poll))
        return;
    lifetime->ready = true;
    lifetime_update(lifetime);
}

void lifetime_apply_reply(struct lifetime *lifetime, const struct sync_reply *reply)
{
    if (lifetime->attempts->all.count)
        lifetime_update(lifetime);
    if (!reply->finish)
        return;
    if (lifetime->attempts->all.count || reply->attempt_count)
        lifetime_finish(lifetime, "the server says so");
    else
        leave(lifetime);
}
