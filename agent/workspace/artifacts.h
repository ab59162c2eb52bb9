/* Packs the files that a suite's `artifacts` globs match, relative to the current directory. */
#pragma once

#include "agent/os/env.h"

/*
 * Writes SPOOL_ARTIFACTS, unless nothing matches. It leaves out files that cannot be read or that
 * contain one of the secrets, which may be NULL. Returns 0, one of the PACK statuses in
 * exit_status.h, or EXIT_NO_ANSWER. Unless it returns 0, it prints the reason.
 */
int artifacts_pack(const char *spool, char *const *globs, const struct env *secrets);

/*
 * Resolves all links in a path. Returns it relative to the current directory, or NULL if it leads
 * outside that directory. The caller frees the result.
 */
char *artifacts_resolve(const char *path);
