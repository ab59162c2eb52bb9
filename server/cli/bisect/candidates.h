/* The commits that may still be the first bad one, and which of them to test next. */
#pragma once

#include "common/util/vec.h"

struct candidate {
    char *id;
    struct vec parents; /* those in the range */
    bool cleared;
    bool skipped;
    size_t ancestors; /* that are not cleared, itself included */
    size_t walk;      /* the last walk that came by */
};

struct candidates {
    struct vec all; /* each before its parents */
    struct candidate *bad;
    size_t count; /* not cleared, bad included */
    size_t walk;
};

/* From the lines of `git rev-list --topo-order --parents BAD ^GOOD`, of which there is one at
 * least. */
void candidates_read(struct candidates *candidates_left, const char *lines);
void candidates_free(struct candidates *candidates_left);

/* The commit whose result would tell the most, or NULL if all but the bad one are skipped. */
struct candidate *candidates_next(struct candidates *candidates_left);
void candidates_mark_good(struct candidates *candidates_left, struct candidate *good);
void candidates_mark_bad(struct candidates *candidates_left, struct candidate *bad);
