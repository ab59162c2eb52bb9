/* Implements `ci-server backup`, which copies the data directory of a running server. */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

/* This file marks a directory as a backup. It holds the path of the original data directory. */
#define BACKUP_MARKER ".backup-of"

struct backup_stats {
    int64_t files, bytes; /* copied by this backup, including the database */
    int64_t kept;         /* files that the previous backup already had */
};

/*
 * Makes a directory from which a server can start. `out` must be absent, empty, or an earlier
 * backup of the same farm, which is then updated incrementally.
 */
bool backup_make(const char *data, const char *out, struct backup_stats *stats,
                 struct error *error);
