/*
 * Schedules the writes of batch_run_in_background(), so that a commit waits for at most one short
 * transaction. Internal to server/db.
 */
#pragma once

#include "server/db/store_state.h"

/* Starts the next background write, if there is one and the checkpointer is idle. context is the
 * store. */
void background_writes_continue(void *context);
