/*
 * Copies the write-ahead log (WAL) into the database on a separate thread, so that commits continue
 * during a checkpoint. Internal to server/db.
 */
#pragma once

#include "server/db/db.h"

/* Starts the thread, and disables the automatic checkpoints of the writer's connection. */
struct checkpointer *checkpointer_open(struct db *writer, const char *path, struct error *error);
/* Call it after the writer has stopped. Accepts NULL. */
void checkpointer_close(struct checkpointer *checkpointer);

/* Runs a checkpoint on the calling thread, which must be the writer, unless one is running. */
void checkpointer_run_now(struct checkpointer *checkpointer);

/* The remaining functions are safe on any thread. Sizes are in bytes. */
bool checkpointer_is_running(struct checkpointer *checkpointer);
int64_t checkpointer_log_size(struct checkpointer *checkpointer);
/* Returns how much of the log has not been copied yet. */
int64_t checkpointer_backlog(struct checkpointer *checkpointer);
