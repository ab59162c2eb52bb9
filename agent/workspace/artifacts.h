/* Packs what a suite's `artifacts` globs match. The current folder is the attempt's workspace. */
#pragma once

#include "agent/os/env.h"
#include "common/util/json.h"

/*
 * Writes SPOOL_ARTIFACTS, unless nothing matches. Files that cannot be read or that contain one of
 * the secrets, which may be NULL, are left out. Returns 0, one of the PACK statuses in spool.h, or
 * EXIT_NO_ANSWER; for all but 0 it prints why.
 */
int artifacts_pack(const char *spool, char *const *globs, const struct env *secrets);

/* What a path comes to once its links are followed, from the current folder; NULL if outside it. */
char *artifacts_resolve(const char *path);
