/* Within server/scheduler: orders that take a device or a whole host out of service. */
#pragma once

#include "server/scheduler/scheduler.h"

/* Sets the alarm for a hold that was saved. */
void orders_restore(struct scheduler *scheduler, struct admin_state *order, struct instant now);
void orders_end_hold(struct scheduler *scheduler, struct admin_state *order, struct instant now);

/*
 * The breaker. A host on which job after job meets a lab fault is held for a while, so that it
 * cannot empty the queue. Any verdict on the code, red ones included, shows that the host works.
 */
void orders_note_lab_fault(struct scheduler *scheduler, struct host *host, const struct job *job,
                           const char *reason, struct instant now);
void orders_note_verdict(struct host *host);

/* The "devices" of the reply to a poll, for the caller to release. */
json_t *orders_describe(const struct host *host);
