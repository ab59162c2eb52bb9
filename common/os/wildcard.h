/*
 * Expands shell-style patterns, in which a "**" part matches any number of directories. Patterns
 * are relative to the current directory.
 */
#pragma once

#include "common/util/vec.h"

/* Appends the regular files that match, sorted by name. */
void wildcard_expand(const char *pattern, struct strings *paths);
/*
 * Also appends to unreadable the paths that may hide a match: directories that cannot be searched,
 * and links whose target cannot be reached.
 */
void wildcard_expand_checked(const char *pattern, struct strings *paths,
                             struct strings *unreadable);

/*
 * Works like wildcard_expand_checked(), but also matches directories and links, for a caller that
 * takes each directory with all of its contents. A final "**" therefore matches only a directory's
 * own entries. The current directory is returned as "".
 */
void wildcard_expand_trees(const char *pattern, struct strings *paths, struct strings *unreadable);
