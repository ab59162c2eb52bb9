/* Within server/store: the rows of an attempt's results. Call this on the writer's thread. */
#pragma once

#include "server/store/sample_rows.h"

struct result_batch {
    int64_t attempt_id;
    char *project;
    char *suite;
    char *branch, *reason; /* each may be NULL */
    struct results results;
    struct sample sums;
    struct sample_draft *sample; /* NULL if a rerun will speak for the job */
};

bool result_has_failure_row(const struct test_result *test);

/* Inserts the results, their failures and the names that are new, and adds each to the sample. */
void result_rows_insert(struct db *db, struct result_batch *batch);
