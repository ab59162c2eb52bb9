/*
 * The database. Call these on the loop's thread; none blocks it, but for opening and loading.
 *
 * Writes gather in a batch until store_commit(). One thread commits all the batches that are
 * waiting in one transaction. A commit that fails ends the process, since memory would then be
 * ahead of the disk; the next start rebuilds it.
 */
#pragma once

#include "common/base/histogram.h"
#include "common/base/loop.h"
#include "server/core/farm.h"
#include "server/store/queries.h"

struct store;

struct store *store_open(uv_loop_t *loop, const char *path, struct error *error);
/* Whether any commit or read is under way. Close the store only when none is. */
bool store_is_busy(const struct store *store);
void store_close(struct store *store);

/* ---- Loading: before the first commit ---- */

bool store_load_farm(struct store *store, struct farm *farm, struct instant now,
                     struct error *error);

/* ---- Writing ---- */

void store_save_effects(struct store *store, const struct farm_effects *effects, int64_t now);
void store_save_submission(struct store *store, int64_t run_id, const char *spec,
                           const char *idempotency_key);
/*
 * Takes the results over, and if the job is done adds the attempt's counts to the rates. Returns
 * what it added.
 */
struct counts store_save_results(struct store *store, const struct job *job,
                                 const struct attempt *attempt, struct results *results);

/* Start with the first two, each of which may be 0. It must last until the commit. */
struct pruning {
    int64_t before; /* what ended before this time goes */
    int64_t cap;    /* and more, oldest first, while the database is larger than this */
    int64_t removed;
    bool more;
};

/* Removes one small batch of passed and skipped results. */
void store_prune_results(struct store *store, struct pruning *pruning);
/* The same for the audit log, ended triggers and devices' events. None looks at the cap. */
void store_prune_audit(struct store *store, struct pruning *pruning);
void store_prune_triggers(struct store *store, struct pruning *pruning);
void store_prune_events(struct store *store, struct pruning *pruning);

/* Whether the batch holds anything. */
bool store_has_writes(const struct store *store);
/* Ends the batch. Calls done, if given, once all writes so far are on disk, which may be now. */
void store_commit(struct store *store, loop_callback *done, void *context);
/* Of the transactions so far, on HISTOGRAM_BRIEF. */
const struct histogram *store_commit_durations(const struct store *store);

/* ---- Reading ---- */

/* result is the callee's to release; it is NULL if nothing was found, or if error is not NULL. */
typedef void store_answer(json_t *result, const struct error *error, void *context);

/* Sees all writes so far. The strings in parameters must last until the answer. */
void store_read(struct store *store, store_query *query, const struct query_parameters *parameters,
                store_answer *answer, void *context);

enum read_class {
    READ_NORMAL,
    /* A few rows by their keys. It has a thread that no longer read can occupy. */
    READ_LOOKUP,
    /* It may take seconds. It runs on threads of a lower priority, and delays no other class. */
    READ_ANALYSIS,
    /* It decides or acknowledges a write, so it sees all writes so far even during a stall. */
    READ_AFTER_COMMIT,
    READ_CLASS_COUNT,
};
/* store_read() is this with READ_NORMAL. */
void store_read_as(struct store *store, enum read_class class, store_query *query,
                   const struct query_parameters *parameters, store_answer *answer, void *context);
/*
 * The same for a few rows that were just written. The writer reads them from its own cache, which
 * spares a change of thread, and holds up the next commit meanwhile.
 */
void store_read_back(struct store *store, store_query *query,
                     const struct query_parameters *parameters, store_answer *answer,
                     void *context);
