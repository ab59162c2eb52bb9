/*
 * Within server/db: copies the write-ahead log into the database on a thread of its own, so that
 * commits continue meanwhile.
 */
#pragma once

#include "server/db/db.h"

/* Replaces the automatic checkpoints of the writer's connection. */
struct checkpointer *checkpointer_open(struct db *writer, const char *path, struct error *error);
/* Call it once the writer has stopped. Takes NULL. */
void checkpointer_close(struct checkpointer *checkpointer);

/* On the writer's thread: runs a checkpoint there, unless one is running. */
void checkpointer_run_now(struct checkpointer *checkpointer);

/* These are safe on any thread. Sizes are in bytes. */
bool checkpointer_is_running(struct checkpointer *checkpointer);
int64_t checkpointer_log_size(struct checkpointer *checkpointer);
/* How much of the log is still to be copied. */
int64_t checkpointer_backlog(struct checkpointer *checkpointer);
