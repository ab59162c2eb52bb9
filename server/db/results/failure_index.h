/*
 * A full-text index that narrows down which attempts a text search must read. It can return an
 * attempt that does not match, but it never misses one that does. Internal to server/db.
 */
#pragma once

#include "server/db/queries/queries.h"
#include "server/db/results/result_rows.h"

/* Collects a failure's text. Duplicates are ignored, so a rollback need not undo this. */
void failure_texts_add(struct failure_texts *texts, const struct test_result *test);
void failure_texts_free(struct failure_texts *texts);

/* Indexes the batch's failures, if it has any. Call it on the writer thread. */
void failure_index_add(struct db *db, const struct result_batch *batch);

/*
 * Builds the FTS5 MATCH expression for the parameters' text, project, suite and branch. The caller
 * frees it. Returns NULL if the index cannot help, because the text is shorter than three
 * characters and there is no other filter.
 */
char *failure_index_query(const struct query_parameters *parameters);
