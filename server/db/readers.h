/*
 * The pools of reader threads, which implement the store_read() functions of store.h. Internal to
 * server/db.
 */
#pragma once

#include "server/db/store_state.h"

void readers_start(struct store *store, uv_loop_t *loop);
/* Starts the waiting analysis reads for which a thread is free. */
void readers_continue(struct store *store);
