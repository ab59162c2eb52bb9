/* ci-server backup: makes a folder from which a server can start, while this one goes on. */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

/* The file that marks a backup, and names the folder that it is of. */
#define BACKUP_MARKER ".backup-of"

struct backup_stats {
    int64_t files, bytes; /* that were copied, the database included */
    int64_t kept;         /* files that an earlier backup had already */
};

/* out must be absent, empty, or an earlier backup of the same farm, which is brought up to date. */
bool backup_make(const char *data, const char *out, struct backup_stats *tally,
                 struct error *error);
