#include "server/cli/bisect/candidates.h"

#include <stdint.h>
#include <stdlib.h>

#include "common/util/map.h"

void suspects_read(struct suspects *suspects, const char *lines)
{
    struct strings rows = {0};
    struct map by_id = {0};
    struct vec oldest_first = {0};
    strings_split(&rows, lines, '\n');
    for (size_t i = rows.count; i-- > 0;) {
        struct strings ids = {0};
        strings_split(&ids, rows.items[i], ' ');
        struct suspect *suspect = mem_alloc(sizeof(*suspect));
        suspect->id = mem_strdup(ids.items[0]);
        for (size_t j = 1; j < ids.count; j++) {
            struct suspect *parent = map_get(&by_id, ids.items[j]);
            if (parent)
                vec_push(&suspect->parents, parent);
        }
        map_put(&by_id, suspect->id, suspect);
        vec_push(&oldest_first, suspect);
        strings_free(&ids);
    }
    *suspects = (struct suspects){.count = oldest_first.count};
    for (struct suspect *suspect; (suspect = vec_pop(&oldest_first));)
        vec_push(&suspects->all, suspect);
    suspects->bad = suspects->all.items[0];
    vec_free(&oldest_first);
    map_free(&by_id, NULL);
    strings_free(&rows);
}

void suspects_free(struct suspects *suspects)
{
    for (struct suspect *suspect; (suspect = vec_pop(&suspects->all));) {
        vec_free(&suspect->parents);
        free(suspect->id);
        free(suspect);
    }
    vec_free(&suspects->all);
}

/* Stamps a commit and its ancestors that are not cleared with a new walk, and counts them. */
static size_t walk_ancestors(struct suspects *suspects, struct suspect *start)
{
    struct vec pending = {0};
    size_t count = 0;
    start->walk = ++suspects->walk;
    for (struct suspect *suspect = start; suspect; suspect = vec_pop(&pending), count++) {
        for (size_t i = 0; i < suspect->parents.count; i++) {
            struct suspect *parent = suspect->parents.items[i];
            if (!parent->cleared && parent->walk != suspects->walk)
                vec_push(&pending, parent);
            parent->walk = suspects->walk;
        }
    }
    vec_free(&pending);
    return count;
}

static void count_ancestors(struct suspects *suspects, struct suspect *suspect)
{
    const struct suspect *parent = suspect->parents.count ? suspect->parents.items[0] : NULL;
    if (suspect->parents.count > 1)
        suspect->ancestors = walk_ancestors(suspects, suspect);
    else
        suspect->ancestors = 1 + (parent && !parent->cleared ? parent->ancestors : 0);
}

/* How far a commit is from the good ones and from the nearest of those already tried. */
static size_t room_around(const struct suspect *suspect, const struct vec *tried)
{
    size_t room = suspect->ancestors;
    for (size_t i = 0; i < tried->count; i++) {
        size_t other = ((const struct suspect *)tried->items[i])->ancestors;
        size_t distance =
            other > suspect->ancestors ? other - suspect->ancestors : suspect->ancestors - other;
        room = distance < room ? distance : room;
    }
    return room;
}

/*
 * With nothing skipped, this is the commit that halves the suspects. Commits that do not build come
 * in stretches, so after a skip it is the middle of the widest gap, not the skipped one's
 * neighbour.
 */
struct suspect *suspects_next(struct suspects *suspects)
{
    struct vec tried = {0}, untried = {0};
    for (size_t i = suspects->all.count; i-- > 0;) {
        struct suspect *suspect = suspects->all.items[i];
        if (suspect->cleared)
            continue;
        count_ancestors(suspects, suspect);
        vec_push(suspect->skipped || suspect == suspects->bad ? &tried : &untried, suspect);
    }
    struct suspect *best = NULL;
    size_t most = 0;
    for (size_t i = 0; i < untried.count; i++) {
        size_t room = room_around(untried.items[i], &tried);
        if (!best || room > most) {
            best = untried.items[i];
            most = room;
        }
    }
    vec_free(&tried);
    vec_free(&untried);
    return best;
}

static void clear(struct suspects *suspects, bool walked)
{
    for (size_t i = 0; i < suspects->all.count; i++) {
        struct suspect *suspect = suspects->all.items[i];
        suspect->cleared |= (suspect->walk == suspects->walk) == walked;
    }
}

void suspects_mark_good(struct suspects *suspects, struct suspect *good)
{
    suspects->count -= walk_ancestors(suspects, good);
    clear(suspects, true);
}

void suspects_mark_bad(struct suspects *suspects, struct suspect *bad)
{
    suspects->bad = bad;
    suspects->count = walk_ancestors(suspects, bad);
    clear(suspects, false);
}
