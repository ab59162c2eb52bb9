/* Takes a project's pending triggers from the store, one at a time, and makes their runs. */
#pragma once

#include "server/triggers/automation.h"

/* The project's git URL must not change while it is open. */
struct starter *starter_open(struct automation *automation, const struct registered_project *project);
/* Looks for triggers, after all writes so far. */
void starter_wake(struct starter *starter);
/* The trigger in hand stays pending. NULL is ignored. */
void starter_close(struct starter *starter);
