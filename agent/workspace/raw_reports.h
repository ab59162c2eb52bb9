/* The report files themselves, as they leave the host: with secrets masked, in SPOOL_REPORTS. */
#pragma once

#include "agent/os/env.h"
#include "common/util/json.h"

/*
 * Packs them from the current folder. The results stand without them, so this leaves out what it
 * cannot read, cannot mask, or finds to lie outside the folder.
 */
void raw_reports_keep(const struct strings *paths, const struct env *secrets, const char *spool);
