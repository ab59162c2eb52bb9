/* Adds to JSON from the store what only memory knows: devices' states, and why jobs wait. */
#pragma once

#include "server/scheduler/scheduler.h"

/* Adds "order", if there is one. */
void live_state_add_admin_state(const struct admin_state *order, json_t *json);
/* Given {"id"}, adds "state" and what goes with it, and the current "attrs" unless it has its own.
 */
void live_state_add_to_device(const struct scheduler *scheduler, json_t *json);
void live_state_add_to_job(const struct scheduler *scheduler, json_t *json);
