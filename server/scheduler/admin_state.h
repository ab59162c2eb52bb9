/* Takes a device or a whole host out of service, for an operator or for the circuit breaker. */
#pragma once

#include "server/scheduler/state/entities.h"

/* If the state is a hold, adds its end to the scheduler's deadlines. */
void admin_state_schedule_end(struct scheduler *scheduler, struct admin_state *admin,
                              struct instant now);
void admin_state_end_hold(struct scheduler *scheduler, struct admin_state *admin,
                          struct instant now);

/*
 * The circuit breaker. A host on which several jobs in a row have an infrastructure error is put on
 * hold, so that it cannot fail the whole queue. Any other verdict, even a test failure, shows that
 * the host works and resets the breaker.
 */
void admin_state_count_infra_error(struct scheduler *scheduler, struct host *host,
                                   const struct job *job, const char *reason, struct instant now);
void admin_state_reset_breaker(struct host *host);
