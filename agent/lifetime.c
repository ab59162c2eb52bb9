#include "agent/lifetime.h"

#include "agent/agent.h"
#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"

/* For a server that does not answer: to take the agent in, and to let it go. */
#define WELCOME_WAIT (2 * MINUTE)
#define FAREWELL_WAIT (5 * SECOND)

static void leave(struct agent *agent)
{
    timer_stop(agent->term.idle_timer);
    log_info("stopping, with no job left");
    sync_client_leave(agent->link);
}

static void on_idle(void *context)
{
    struct agent *agent = context;
    if (agent->term.finishing)
        leave(agent);
    else
        term_finish(agent, "it has been idle");
}

void term_start(struct agent *agent, loop_callback *ended)
{
    struct lifetime *term = &agent->term;
    int64_t lifetime = agent->settings->term.lifetime;
    term->idle_timer = timer_open(&agent->loop, on_idle, agent);
    term->end_timer = timer_open(&agent->loop, ended, agent);
    term->end = clock_monotonic() + lifetime;
    if (lifetime)
        timer_start(term->end_timer, lifetime);
}

void term_close(struct agent *agent)
{
    timer_close(&agent->term.idle_timer);
    timer_close(&agent->term.end_timer);
}

void lifetime_update(struct agent *agent)
{
    struct lifetime *term = &agent->term;
    const struct lifetime_settings *settings = &agent->settings->term;
    timer_stop(term->idle_timer);
    if (!agent->adopted || agent->over)
        return;
    if (agent->attempt_table.all.count) {
        term->finishing |= settings->one_job;
    } else if (term->finishing) {
        sync_client_poll_now(agent->link);
        timer_start(term->idle_timer, FAREWELL_WAIT);
    } else if (settings->idle) {
        timer_start(term->idle_timer, settings->idle + (term->ready ? 0 : WELCOME_WAIT));
    }
}

void term_finish(struct agent *agent, const char *why)
{
    if (agent->term.finishing)
        return;
    size_t count = agent->attempt_table.all.count;
    log_info("taking no new job, as %s; %zu job%s to finish", why, count,
             text_plural((int64_t)count));
    agent->term.finishing = true;
    sync_client_poll_now(agent->link);
    lifetime_update(agent);
}

static bool is_checking(json_t *health)
{
    const char *key;
    json_t *entry;
    json_object_foreach (health, key, entry) {
        if (text_equal(json_get_text(entry, "state"), HEALTH_STATE_NAMES[HEALTH_CHECKING]))
            return true;
    }
    return false;
}

void term_describe(struct agent *agent, struct legacy_sync_poll *poll)
{
    struct lifetime *term = &agent->term;
    int64_t left = term->end - clock_monotonic();
    poll->time_left = !agent->settings->term.lifetime ? 0 : left > 0 ? left : 1;
    poll->one_job = agent->settings->term.one_job;
    poll->finishing = term->finishing;
    if (term->ready || term->finishing || !agent->accepted || is_checking(poll->health))
        return;
    term->ready = true;
    lifetime_update(agent);
}

void term_obey(struct agent *agent, const json_t *reply)
{
    if (agent->attempt_table.all.count)
        lifetime_update(agent);
    if (!json_get_bool(reply, "finish"))
        return;
    if (agent->attempt_table.all.count || json_array_size(json_object_get(reply, "attempts")))
        term_finish(agent, "the server says so");
    else
        leave(agent);
}
