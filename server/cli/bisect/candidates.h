/* Tracks the commits that could still be the first bad one, and chooses which to test next. */
#pragma once

#include "common/util/vec.h"

struct candidate {
    char *id;
    struct vec parents; /* only the parents inside the range */
    bool ruled_out;
    bool skipped;
    size_t ancestors; /* the ancestors that are not ruled out, including itself */
    size_t walk;      /* the number of the last traversal that visited it */
};

struct candidates {
    struct vec all;        /* in topological order, children before parents */
    struct candidate *bad; /* the earliest commit that is known to be bad */
    size_t count;          /* the commits that are not ruled out, including bad */
    size_t walk;
};

/* Parses the output of `git rev-list --topo-order --parents BAD ^GOOD`, which must not be empty. */
void candidates_read(struct candidates *set, const char *lines);
void candidates_free(struct candidates *set);

/* Returns the most informative commit to test, or NULL if only bad and skipped commits are left. */
struct candidate *candidates_next(struct candidates *set);
void candidates_mark_good(struct candidates *set, struct candidate *good);
void candidates_mark_bad(struct candidates *set, struct candidate *bad);
