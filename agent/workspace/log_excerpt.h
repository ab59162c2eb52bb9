/* Finds the part of a failed command's log that explains the failure, if its tests do not. */
#pragma once

#include "agent/os/env.h"
#include "common/util/error.h"

/*
 * Appends the excerpt to SPOOL_RESULTS as the result of the job as a whole. If tests have failed,
 * it adds an excerpt in only two cases: the log shows a known cause that none of those tests has,
 * such as a failed import, or an error follows the last runner's output.
 */
bool log_excerpt_add(const char *spool, bool crashed, const struct env *secrets,
                     struct error *error);
