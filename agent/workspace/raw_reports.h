/* Bundles the original report files for upload, as SPOOL_REPORTS, with secrets masked. */
#pragma once

#include "agent/os/env.h"

/*
 * Paths are relative to the current directory. The results do not depend on the bundle, so this
 * silently skips files that it cannot read or mask, and files outside that directory.
 */
void raw_reports_pack(const struct strings *paths, const struct env *secrets, const char *spool);
