/*
 * Decides when the agent exits by itself: at the end of a fixed lifetime, after being idle, after
 * one job, or on request.
 *
 * An agent that is "finishing" gets no new jobs. It exits once it has no attempts and the server
 * has confirmed that no rerun will follow.
 */
#pragma once

#include "agent/client/sync_client.h"
#include "agent/job/attempt_state.h"
#include "common/os/loop.h"

/* If all are zero, the agent runs until it is asked to stop. */
struct lifetime_settings {
    int64_t duration;
    int64_t idle_timeout;
    bool one_job;
};

struct lifetime {
    /* The caller sets these. */
    const struct lifetime_settings *settings;
    struct sync_client *sync;
    const struct attempt_table *attempts;
    bool active; /* earlier attempts have been adopted, and the sync client has not ended */

    int64_t end; /* on the monotonic clock */
    bool ready;  /* the server knows that the devices are checked, so it could have sent a job */
    bool finishing;
    struct timer *end_timer;
    struct timer *idle_timer;
};

/* expired is called if the fixed lifetime runs out. */
void lifetime_start(struct lifetime *lifetime, uv_loop_t *loop, loop_callback *expired,
                    void *context);
void lifetime_close(struct lifetime *lifetime);

/* Stops taking new jobs. reason is for the log. */
void lifetime_finish(struct lifetime *lifetime, const char *reason);
/* Call this after attempts have been added or removed. */
void lifetime_update(struct lifetime *lifetime);

/* The poll must already have the devices' health. accepted means that the server has replied. */
void lifetime_describe(struct lifetime *lifetime, struct sync_poll *poll, bool accepted);
/* Call this after the reply's attempts have been started. */
void lifetime_apply_reply(struct lifetime *lifetime, const struct sync_reply *reply);
