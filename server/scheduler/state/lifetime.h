/*
 * Within server/scheduler: agents that do not stay. One that is finishing gets no new job, and one
 * with a lifetime only those that are sure to end within it.
 */
#pragma once

#include "server/scheduler/scheduler.h"

/* The longest that a job of the suite may keep its device: reruns follow on it at once. */
int64_t terms_span(const struct suite_spec *suite);
/*
 * Jobs of one class wait in line, so one that does not fit holds up the rest. A class is at most an
 * eighth wide, and never reaches across a whole minute, which is where a pool's limit lies.
 */
int64_t terms_span_class(const struct suite_spec *suite);

/* On the steady clock; INT64_MAX for an agent that stays. */
int64_t terms_end(const struct host *host);
/* Whether the host's agent lives long enough for the job, if that starts now. */
bool terms_allow(const struct scheduler *scheduler, const struct host *host, const struct job *job);

void terms_take_poll(struct scheduler *scheduler, struct host *host, const struct legacy_sync_poll *poll,
                     struct instant now);
/* After an attempt was granted there. */
void terms_note_grant(struct scheduler *scheduler, struct host *host);
/* Tells the agent to finish its jobs and stop. */
void terms_dismiss(struct scheduler *scheduler, struct host *host);
