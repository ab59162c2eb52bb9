/* A copy of the database as of one moment, made beside a running server. It blocks. */
#pragma once

#include "common/util/error.h"
#include "common/util/map.h"

struct snapshot {
    int64_t last_attempt_id;
    struct map open_attempts; /* by id; the caller frees it */
};

/* to must not exist. The copy is checked, and is not yet synced. */
bool snapshot_take(const char *from, const char *to, struct snapshot *snapshot,
                   struct error *error);

/* Sets *continues to whether the later database has the last run and attempt of the earlier one. */
bool snapshot_compare(const char *earlier, const char *later, bool *continues, struct error *error);
