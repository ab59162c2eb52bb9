/* A run in Markdown, short enough for a comment on a pull request. Users' text stays text. */
#pragma once

#include "common/util/buffer.h"
#include "server/db/queries/queries.h"

/* False if there is no such run. */
bool summary_write(struct db *db, int64_t run_id, struct buffer *out);
