/* A run as a JUnit report, a piece at a time, so that no read of the database is long. */
#pragma once

#include "common/util/buffer.h"
#include "server/db/queries/queries.h"

/* Start with a zeroed struct. */
struct junit_export {
    json_t *run; /* as it was at the first piece */
    size_t job;
    int64_t attempt_id; /* 0 between jobs */
    int64_t cursor;
    bool done;
};

/* Adds the next piece to out. False if there is no such run. */
bool junit_export_next(struct db *db, struct junit_export *export, int64_t run_id,
                       struct buffer *out);
void junit_export_free(struct junit_export *export);
