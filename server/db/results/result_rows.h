/* Inserts an attempt's test results. The writes run on the writer thread. Internal to server/db. */
#pragma once

#include "common/util/buffer.h"
#include "server/db/db.h"
#include "server/db/results/job_result_draft.h"

/* The text of an attempt's failures, collected for failure_index.h. */
struct failure_texts {
    bool any;
    struct buffer all;
    struct map seen;
};

/* The progress of an insertion. The caller must restore it after a rollback. */
struct result_progress {
    size_t count;
    struct job_result sums;
};

struct result_batch {
    int64_t attempt_id;
    char *project;
    char *suite;
    char *branch, *reason; /* each may be NULL */
    const struct results *results;
    size_t count; /* the number of results, including the one for the whole job */
    struct result_progress progress;
    struct failure_texts texts;
    struct job_result_draft *job_result; /* NULL if the job will be rerun */
};

/*
 * Inserts the next results, with their failures and any new test names. Stops when all results are
 * inserted or uv_hrtime() has passed the deadline.
 */
void result_rows_insert(struct db *db, struct result_batch *batch, uint64_t deadline);
/* Estimates by how many bytes the batch will grow the database file. */
int64_t result_rows_estimate(struct db *db, const struct result_batch *batch);

/* ---- Staged rows, which readers ignore ---- */

void result_rows_mark_staged(struct db *db, const struct result_batch *batch);
bool result_rows_are_staged(struct db *db, int64_t attempt_id);
/* Makes the attempt's rows visible. */
void result_rows_unmark_staged(struct db *db, int64_t attempt_id);
/* Removes some of the attempt's staged rows. Returns how many, which is 0 when none is left. */
int64_t result_rows_remove_staged(struct db *db, int64_t attempt_id);
