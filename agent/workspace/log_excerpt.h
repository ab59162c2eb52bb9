/* For a command that failed: the part of its log that says why, where its tests do not. */
#pragma once

#include "agent/os/env.h"
#include "common/util/json.h"

/* Adds it to SPOOL_RESULTS as the job's own result; see results.whole. Beside failed tests it adds
 * only a known cause of a kind that none of them has, such as a file that could not be imported,
 * or an error that follows the last runner's output. */
bool excerpt_add(const char *spool, bool crashed, const struct env *secrets, struct error *error);
