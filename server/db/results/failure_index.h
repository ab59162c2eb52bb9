/*
 * Within server/db: which attempts a search by text has to read. The index may name an attempt
 * that does not match, but leaves out none that does.
 */
#pragma once

#include "server/db/queries/queries.h"
#include "server/db/results/result_rows.h"

/* Adding a failure again changes nothing, so a rollback need not undo this. */
void failure_texts_add(struct failure_texts *texts, const struct test_result *test);
void failure_texts_free(struct failure_texts *texts);

/* Does nothing unless the batch has a failure. Call this on the writer's thread. */
void failure_index_add(struct db *db, const struct result_batch *batch);

/*
 * What to MATCH failure_index with, for the parameters' text, project, suite and branch. NULL if
 * the index cannot help: the text has under three characters, and nothing else is asked for.
 */
char *failure_index_query(const struct query_parameters *parameters);
