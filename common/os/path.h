/* File names. Results that are not const belong to the caller. */
#pragma once

#include <limits.h>

#include "common/util/error.h"

/*
 * Returned by value, so that `path_in(folder, "log").text` can stand in an argument list. A result
 * too long for the system comes out as a name that every call refuses as too long.
 */
struct path {
    char text[PATH_MAX + 2];
};

struct path path_in(const char *folder, const char *name);
char *path_join(const char *folder, const char *name) NEVER_NULL;
char *path_parent(const char *path) NEVER_NULL;
const char *path_basename(const char *path) NEVER_NULL;
/* Absolute and without links: the path, or else the last part of the way to it that exists. */
char *path_nearest_real(const char *path) NEVER_NULL;
/* Whether a relative path stays below the folder that it starts from, links aside. */
bool path_stays_inside(const char *path);

/*
 * One of our own files, given its place under the installation prefix ("bin/ci-server"). The
 * prefix is found from the running program, so the build tree and any installation work alike.
 */
char *path_installed(const char *relative, struct error *error);

/* "$variable/ci-farm", or "$HOME/fallback/ci-farm", as the XDG specification says. */
char *path_for_user(const char *variable, const char *fallback, struct error *error);
/* A name in TMPDIR, or else in /tmp. */
char *path_temporary(const char *name) NEVER_NULL;
