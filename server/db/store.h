/*
 * The database. Call these on the loop's thread; none blocks it, but for opening and loading.
 *
 * Writes gather in a batch until store_commit(). One thread commits all the batches that are
 * waiting in one transaction. If a lock or the disk makes that fail, the store is stalled: it
 * repeats the transaction until it succeeds, later batches wait behind it, and reads see what was
 * committed last. Any other failure ends the process; the next start rebuilds memory from the disk.
 */
#pragma once

#include "common/os/loop.h"
#include "common/util/histogram.h"
#include "server/db/queries/queries.h"
#include "server/scheduler/scheduler.h"

struct store;

/* error is NULL on success. */
typedef void store_done(const struct error *error, void *context);

/* Fails with ERROR_UNREACHABLE if another program has a lock that it needs. */
struct store *store_open(uv_loop_t *loop, const char *path, struct error *error);
/* From now on, background writes fail instead of starting. */
void store_drain(struct store *store);
/* Whether any commit or read is under way. Close the store only when none is. */
bool store_is_busy(const struct store *store);
void store_close(struct store *store);

/* ---- Loading: before the first commit ---- */

bool store_load_scheduler(struct store *store, struct scheduler *scheduler, struct instant now,
                     struct error *error);

/* ---- Writing ---- */

void store_save_effects(struct store *store, const struct scheduler_effects *effects, int64_t now);
void store_save_submission(struct store *store, int64_t run_id, const char *spec,
                           const char *idempotency_key);
/*
 * Takes the results over, and if the job is done adds the attempt's counts to the rates. Returns
 * what it added.
 */
struct counts store_save_results(struct store *store, const struct job *job,
                                 const struct attempt *attempt, struct results *results);

/*
 * The same for a large result, in three steps. Open a staging with the judged results, which it
 * borrows until it is complete. Call store_stage_next() until then; each call writes rows that no
 * reader sees. Publish it in the batch that finishes the attempt, which takes the staging over.
 * Retention removes the rows of a staging that is never published.
 */
struct staging *store_staging_open(struct store *store, const struct job *job,
                                   const struct results *results);
void store_stage_next(struct staging *staging, store_done *done, void *context);
bool store_staging_is_complete(const struct staging *staging);
/* An estimate of the free disk space that the remaining steps need; 0 before the first step. */
int64_t store_staging_bytes_needed(const struct staging *staging);
struct counts store_publish_results(struct staging *staging, const struct job *job,
                                    const struct attempt *attempt);
/* Takes NULL. */
void store_staging_free(struct staging *staging);

enum prune_target {
    PRUNE_PASSES, /* passed and skipped results; the only target that uses the cap */
    PRUNE_AUDIT,
    PRUNE_TRIGGERS,
    PRUNE_EVENTS,
    PRUNE_STAGED, /* unpublished results of attempts that have ended, whatever their age */
};

/* Start with the first two, each of which may be 0. It must last until done is called. */
struct pruning {
    int64_t before; /* what ended before this time goes */
    int64_t cap;    /* and more, oldest first, while the database is larger than this */
    int64_t removed;
    bool more;
};

/* Removes one small batch of rows, as a background write. */
void store_prune(struct store *store, enum prune_target target, struct pruning *pruning,
                 store_done *done, void *context);

/* Whether the batch holds anything. */
bool store_has_writes(const struct store *store);
/* Ends the batch. Calls done, if given, once all writes so far are on disk, which may be now. */
void store_commit(struct store *store, loop_callback *done, void *context);
/* The same, but if the store is or becomes stalled first, calls done at once with the cause. */
void store_commit_unless_stalled(struct store *store, store_done *done, void *context);
/*
 * Fails if a write that is added now would have to wait: the store is stalled, or another program
 * holds the write lock. The error is ERROR_NO_SPACE for a full disk, or else ERROR_UNREACHABLE.
 */
bool store_check_writable(const struct store *store, struct error *error);
bool store_is_stalled(const struct store *store);
/* When the latest stall ended, on the steady clock; 0 if there has been none. */
int64_t store_stall_ended_at(const struct store *store);
/* Whether all writes so far are on disk. */
bool store_is_saved(const struct store *store);
/* Of the transactions so far, on HISTOGRAM_SHORT. */
const struct histogram *store_commit_durations(const struct store *store);

/* ---- Reading ---- */

/* result is the callee's to release; it is NULL if nothing was found, or if error is not NULL. */
typedef void store_read_done(json_t *result, const struct error *error, void *context);

/*
 * Sees all writes so far or, during a stall, all that were committed. The strings in parameters
 * must last until the answer.
 */
void store_read(struct store *store, store_query *query, const struct query_parameters *parameters,
                store_read_done *answer, void *context);

enum read_class {
    READ_NORMAL,
    /* A few rows by their keys. It has threads of its own, so no slow read delays it. */
    READ_LOOKUP,
    /* It may take seconds. It runs on threads of a lower priority, and delays no other class. */
    READ_ANALYSIS,
    /* It decides or acknowledges a write, so it sees all writes so far even during a stall. */
    READ_AFTER_COMMIT,
};
/* store_read() is this with READ_NORMAL. */
void store_read_as(struct store *store, enum read_class class, store_query *query,
                   const struct query_parameters *parameters, store_read_done *answer, void *context);
/*
 * READ_AFTER_COMMIT for a few rows that were just written. The writer reads them from its own
 * cache, which spares a change of thread, and holds up the next commit meanwhile.
 */
void store_read_back(struct store *store, store_query *query,
                     const struct query_parameters *parameters, store_read_done *answer,
                     void *context);
