/*
 * The state machines of runs, jobs and attempts, and their invariants; see entities.h.
 * A violation is a bug and aborts the server, which then restarts from its last committed state.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/* These assert that the transition is legal, make it, and have the entity saved. */
void transitions_move_run(struct scheduler *scheduler, struct run *run, enum work_state state);
void transitions_move_job(struct scheduler *scheduler, struct job *job, enum work_state state);
void transitions_move_attempt(struct scheduler *scheduler, struct attempt *attempt,
                              enum attempt_state state);

/* Asserts the invariants of every entity in the effects. They hold only between events. */
void transitions_check_invariants(const struct scheduler *scheduler);
