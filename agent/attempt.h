/* One attempt on this agent: carries out what agent/job/attempt_state.h decides for it. */
#pragma once

#include "agent/agent.h"

struct attempt;

/* Takes on a new assignment. Returns false if it cannot be understood. */
bool attempt_begin(struct agent *agent, json_t *assignment);
/* Picks up the spools that an earlier start left, and removes what belongs to none. */
void attempts_adopt(struct agent *agent);

/* After an inventory: goes on with the attempts that waited for it. */
void attempts_proceed(struct agent *agent);

/* May free the attempt. */
void attempt_handle(struct attempt *attempt, enum attempt_event event);
/* Frees it, and leaves its supervisor and spool for the next start. */
void attempt_release(struct attempt *attempt);
