/*
 * The file in an attempt's spool that names the commit which git checked out. `ci-workspace fetch`
 * writes it. The supervisor reads it for CI_FARM_COMMIT, and the agent reports it to the server.
 */
#pragma once

#include "common/git/commit_id.h"
#include "common/util/error.h"

bool commit_file_write(const char *spool, const char *commit, struct error *error);
/* Returns false, and leaves commit unchanged, if the spool names no commit. */
bool commit_file_read(const char *spool, char commit[COMMIT_ID_SIZE]);
