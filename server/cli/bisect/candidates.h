/* The commits that may still be the first bad one, and which of them to test next. */
#pragma once

#include "common/util/vec.h"

struct suspect {
    char *id;
    struct vec parents; /* those in the range */
    bool cleared;
    bool skipped;
    size_t ancestors; /* that are not cleared, itself included */
    size_t walk;      /* the last walk that came by */
};

struct suspects {
    struct vec all; /* each before its parents */
    struct suspect *bad;
    size_t count; /* not cleared, bad included */
    size_t walk;
};

/* From the lines of `git rev-list --topo-order --parents BAD ^GOOD`, of which there is one at
 * least. */
void suspects_read(struct suspects *suspects, const char *lines);
void suspects_free(struct suspects *suspects);

/* The commit whose result would tell the most, or NULL if all but the bad one are skipped. */
struct suspect *suspects_next(struct suspects *suspects);
void suspects_mark_good(struct suspects *suspects, struct suspect *good);
void suspects_mark_bad(struct suspects *suspects, struct suspect *bad);
