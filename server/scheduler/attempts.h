/* Within server/scheduler: the life of attempts, from the grant of a device to its release. */
#pragma once

#include "server/scheduler/scheduler.h"

/* Starts jobs until no waiting job has a free device. Every event that frees or queues ends so. */
void attempts_dispatch(struct scheduler *scheduler, struct instant now);

void attempts_add(struct scheduler *scheduler, struct attempt *attempt);
/* Parts the attempt from its cancelled job. It keeps its device until it is closed. */
void attempts_abandon(struct scheduler *scheduler, struct attempt *attempt, const char *reason);
/* The same for a job that is still wanted, which is queued again at no cost in retries. */
void attempts_recall(struct scheduler *scheduler, struct attempt *attempt, const char *reason,
                     struct instant now);
/* Closes an attempt that never reached its agent, and queues its job again at no cost in retries.
 */
void attempts_withdraw(struct scheduler *scheduler, struct attempt *attempt, const char *reason,
                       struct instant now);
/* Closes an attempt that will send no result. If its job still wants one, that is a lab fault. */
void attempts_lose(struct scheduler *scheduler, struct attempt *attempt, const char *reason,
                   struct instant now);
