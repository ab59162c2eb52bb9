/* Reads an attempt's results from its reports and its console. The current folder is its workspace.
 */
#pragma once

#include "agent/os/env.h"
#include "common/util/json.h"

/* Before the command: notes the files that the globs match already, so that they cannot count. */
bool collect_note_shipped(const char *spool, char *const *globs, struct error *error);

/*
 * After it: writes SPOOL_RESULTS and SPOOL_SUMMARY, and SPOOL_REPORTS if it read any file. Without
 * globs it reads the console alone, and writes nothing if no runner is recognised there. Returns 0,
 * one of the COLLECT statuses in spool.h, or EXIT_NO_ANSWER; for all but 0 and COLLECT_NO_RUNNER it
 * prints why. secrets, which may be NULL, are masked in all that it writes.
 */
int collect_results(const char *spool, char *const *globs, const struct env *secrets);
