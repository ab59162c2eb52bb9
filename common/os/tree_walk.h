/*
 * Walks a directory tree of any depth. It holds one directory open at a time and does not recurse,
 * so neither the limit on descriptors, the stack nor the longest path limits the depth. It never
 * follows a symbolic link.
 */
#pragma once

#include <stdbool.h>

/* Each callback gets an entry as the arguments of the *at() system calls. */
struct tree_visitor {
    /* Called for each entry, the root included. Returns whether to walk it as a directory. */
    bool (*visit)(int parent, const char *name, void *context);
    /* Called for each such directory after its contents. May be NULL. */
    void (*leave)(int parent, const char *name, void *context);
    void *context;
};

/*
 * Skips a directory that cannot be opened, and stops early if a directory is moved during the walk.
 * In both cases it returns false and sets errno.
 */
bool tree_walk(const char *root, const struct tree_visitor *visitor);
