/*
 * What single values of a job file may be. Much of it reaches a host's file system or a command
 * line, so it is refused here, where the error can still name a line.
 */
#pragma once

#include "common/util/error.h"

bool spec_check_report(const char *glob, struct error *error);
bool spec_check_artifact(const char *glob, struct error *error);
bool spec_check_cache(const char *name, struct error *error);
/* Also drops slashes from the end. */
bool spec_check_workspace(char *path, struct error *error);
bool spec_check_git_url(const char *url, struct error *error);
bool spec_check_git_revision(const char *revision, struct error *error);
