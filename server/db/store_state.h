/* Within server/db: what store.c, batch.c, writer.c, background.c and reads.c share. */
#pragma once

#include "common/os/workers.h"
#include "server/db/batch.h"
#include "server/db/checkpointer.h"

#define READERS_PER_POOL 2

enum { POOL_NORMAL, POOL_LOOKUP, POOL_ANALYSIS, POOL_COUNT };

struct read;
struct stall_signal;

/* The loop's thread owns all of this, except where a comment says otherwise. */
struct store {
    struct db writer_db; /* the writer's */
    struct workers *writer;
    struct checkpointer *checkpointer;
    int lock_fd; /* the -shm file, on which SQLite takes its locks; or -1 */

    struct vec writes;  /* the current batch */
    struct map upserts; /* a table -> its SQL */
    struct batch *first_unsaved, *last_unsaved;
    struct histogram commit_durations;
    bool skips_syncs; /* the writer's */

    struct stall_signal *stall_signal;
    struct error stall; /* ERROR_NONE unless the store is stalled */
    int64_t stall_ended_at;

    struct vec background; /* the first write may be running, and the rest wait */
    bool background_running;
    struct timer *background_timer;
    bool draining;

    struct db reader_dbs[POOL_COUNT][READERS_PER_POOL]; /* the readers' */
    struct workers *readers[POOL_COUNT];
    struct vec waiting_analyses;
};

/* ---- writer.c ---- */

void writer_start(struct store *store, uv_loop_t *loop);
void writer_stop(struct store *store);
/* Ends the batch. After its commit the writer runs the read, and the loop then calls done. */
void writer_commit_and_read(struct store *store, struct read *read, loop_callback *done);
/* Runs a call in a transaction of its own, once. Nothing waits for it. */
void writer_try(struct store *store, write_call *call, void *data, store_done *done, void *context);

/* ---- background.c ---- */

/* Starts the next background write, if one waits and the checkpointer is idle. */
void background_continue(void *store);

/* ---- reads.c ---- */

void reads_start(struct store *store, uv_loop_t *loop);
/* On a reader's thread or the writer's. */
void reads_run(struct db *db, struct read *read);
/* Starts the analyses that wait, as far as they may start. */
void reads_continue(struct store *store);
