/* Within server/db: the rows of an attempt's results. Call these on the writer's thread. */
#pragma once

#include "common/util/buffer.h"
#include "server/db/results/job_result_sql.h"

/* What failure_index.h keeps of the failures. */
struct failure_texts {
    bool any;
    struct buffer all;
    struct map seen;
};

/* How far the insertion has come. A rollback must restore this. */
struct result_progress {
    size_t count;
    struct sample sums;
};

struct result_batch {
    int64_t attempt_id;
    char *project;
    char *suite;
    char *branch, *reason; /* each may be NULL */
    const struct results *results;
    size_t count; /* of the results, with the one for the whole job */
    struct result_progress progress;
    struct failure_texts texts;
    struct sample_draft *sample; /* NULL if a rerun will speak for the job */
};

bool result_has_failure_row(const struct test_result *test);

/*
 * Inserts further results, their failures and the names that are new, until all are inserted or
 * uv_hrtime() has passed the deadline.
 */
void result_rows_insert(struct db *db, struct result_batch *batch, uint64_t deadline);
/* About how many bytes the rows of all results add to the database's file. */
int64_t result_rows_estimate(struct db *db, const struct result_batch *batch);

/* ---- Staged rows, which readers ignore ---- */

void result_rows_mark_staged(struct db *db, const struct result_batch *batch);
bool result_rows_are_staged(struct db *db, int64_t attempt_id);
/* Makes the attempt's rows visible. */
void result_rows_unmark_staged(struct db *db, int64_t attempt_id);
/* Removes some of the attempt's rows, and returns how many: 0 once none is left. */
int64_t result_rows_remove_staged(struct db *db, int64_t attempt_id);
