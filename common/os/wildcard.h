/* Shell-style patterns over the file tree, in which a part "**" stands for any depth of folders. */
#pragma once

#include "common/util/vec.h"

/* Adds the regular files that a relative pattern matches from the current folder, in name order. */
void wildcard_expand(const char *pattern, struct strings *paths);
/* The same, and adds to unreadable the paths that may hide a match: directories that cannot be
 * searched, and links whose target cannot be reached. */
void wildcard_expand_checked(const char *pattern, struct strings *paths,
                             struct strings *unreadable);

/*
 * The same for folders and links too, for a caller that takes a folder with all that it holds. So a
 * final "**" gives only a folder's own entries, and the current folder itself comes out as "".
 * Adds to unreadable what could not be searched on the way to a match.
 */
void wildcard_expand_trees(const char *pattern, struct strings *paths, struct strings *unreadable);
