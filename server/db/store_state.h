/* The state that the store's writer, readers and background writes share. Internal to server/db. */
#pragma once

#include "common/os/workers.h"
#include "server/db/batch.h"
#include "server/db/checkpointer.h"

#define READERS_PER_POOL 2

enum { POOL_NORMAL, POOL_LOOKUP, POOL_ANALYSIS, POOL_COUNT };

struct blocked_signal;

/* Only the loop thread uses these fields, except where a comment names another thread. */
struct store {
    struct db writer_db; /* used by the writer thread */
    struct workers *writer;
    struct checkpointer *checkpointer;
    int lock_fd; /* the -shm file, on which SQLite takes its locks; or -1 */

    struct vec writes;  /* the current batch */
    struct map upserts; /* the generated upsert statement of each table */
    struct batch *first_unsaved, *last_unsaved;
    struct histogram commit_durations;
    bool skips_syncs; /* used by the writer thread */

    struct blocked_signal *blocked_signal;
    struct error block_reason; /* ERROR_NONE unless writes are blocked */
    int64_t unblocked_at;

    struct vec background; /* a queue, whose first write may be running */
    bool background_running;
    struct timer *background_timer;
    bool draining;

    struct db reader_dbs[POOL_COUNT][READERS_PER_POOL]; /* used by the reader threads */
    struct workers *readers[POOL_COUNT];
    struct vec waiting_analyses;
};
