/* Makes a consistent copy of the database while a server is using it. These functions block. */
#pragma once

#include "common/util/error.h"
#include "common/util/map.h"

struct snapshot {
    int64_t last_attempt_id;
    struct map open_attempts; /* a set of attempt ids, which the caller frees */
};

/* `to` must not exist. The copy is checked for corruption, but it is not synced to disk. */
bool snapshot_take(const char *from, const char *to, struct snapshot *snapshot,
                   struct error *error);

/* Sets *continues to whether the later database has the earlier one's last run and attempt. */
bool snapshot_compare(const char *earlier, const char *later, bool *continues, struct error *error);
