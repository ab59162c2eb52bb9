/* Exports a run as a JUnit report in pieces, so that each database read is short. */
#pragma once

#include "common/util/buffer.h"
#include "server/db/queries/queries.h"

/* Start with a zeroed struct. */
struct junit_export {
    json_t *run; /* the run as it was when the export began */
    size_t job;
    int64_t attempt_id; /* 0 between jobs */
    int64_t cursor;
    bool done;
};

/* Appends the next piece to out. Returns false if there is no such run. */
bool junit_export_next(struct db *db, struct junit_export *export, int64_t run_id,
                       struct buffer *out);
void junit_export_free(struct junit_export *export);
