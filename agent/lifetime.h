/*
 * How long the agent stays. Once it is finishing, the server gives it no new job; it leaves when it
 * holds none and has heard that no rerun follows.
 */
#pragma once

#include "common/os/loop.h"
#include "common/protocol/sync.h"

struct agent;

/* Zeroed, the agent stays until it is told to go. */
struct lifetime_settings {
    int64_t lifetime;
    int64_t idle;
    bool one_job;
};

struct lifetime {
    int64_t end; /* of its lifetime, on the steady clock */
    bool ready;  /* the server has heard that its devices are checked, so it could have had work */
    bool finishing;
    struct timer *end_timer;
    struct timer *idle_timer;
};

/* ended gets the agent, if its lifetime runs out. */
void term_start(struct agent *agent, loop_callback *ended);
void term_close(struct agent *agent);

/* why is for the log. */
void term_finish(struct agent *agent, const char *why);
/* After the agent has taken or dropped attempts. */
void lifetime_update(struct agent *agent);

/* Adds to a poll that has its health already. */
void term_describe(struct agent *agent, struct legacy_sync_poll *poll);
/* After the attempts in the reply have begun. */
void term_obey(struct agent *agent, const json_t *reply);
