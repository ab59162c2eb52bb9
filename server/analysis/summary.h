/* Summarises a run in Markdown, briefly enough for a pull request. Users' text is escaped. */
#pragma once

#include "common/util/buffer.h"
#include "server/db/queries/queries.h"

/* Returns false if there is no such run. */
bool summary_write(struct db *db, int64_t run_id, struct buffer *out);
