#include "server/cli/bisect/candidates.h"

#include <stdint.h>
#include <stdlib.h>

#include "common/util/map.h"

void candidates_read(struct candidates *candidates_left, const char *lines)
{
    struct strings rows = {0};
    struct map by_id = {0};
    struct vec oldest_first = {0};
    strings_split(&rows, lines, '\n');
    for (size_t i = rows.count; i-- > 0;) {
        struct strings ids = {0};
        strings_split(&ids, rows.items[i], ' ');
        struct candidate *candidate = mem_alloc(sizeof(*candidate));
        candidate->id = mem_strdup(ids.items[0]);
        for (size_t j = 1; j < ids.count; j++) {
            struct candidate *parent = map_get(&by_id, ids.items[j]);
            if (parent)
                vec_push(&candidate->parents, parent);
        }
        map_put(&by_id, candidate->id, candidate);
        vec_push(&oldest_first, candidate);
        strings_free(&ids);
    }
    *candidates_left = (struct candidates){.count = oldest_first.count};
    for (struct candidate *candidate; (candidate = vec_pop(&oldest_first));)
        vec_push(&candidates_left->all, candidate);
    candidates_left->bad = candidates_left->all.items[0];
    vec_free(&oldest_first);
    map_free(&by_id, NULL);
    strings_free(&rows);
}

void candidates_free(struct candidates *candidates_left)
{
    for (struct candidate *candidate; (candidate = vec_pop(&candidates_left->all));) {
        vec_free(&candidate->parents);
        free(candidate->id);
        free(candidate);
    }
    vec_free(&candidates_left->all);
}

/* Stamps a commit and its ancestors that are not cleared with a new walk, and counts them. */
static size_t walk_ancestors(struct candidates *candidates_left, struct candidate *start)
{
    struct vec pending = {0};
    size_t count = 0;
    start->walk = ++candidates_left->walk;
    for (struct candidate *candidate = start; candidate; candidate = vec_pop(&pending), count++) {
        for (size_t i = 0; i < candidate->parents.count; i++) {
            struct candidate *parent = candidate->parents.items[i];
            if (!parent->cleared && parent->walk != candidates_left->walk)
                vec_push(&pending, parent);
            parent->walk = candidates_left->walk;
        }
    }
    vec_free(&pending);
    return count;
}

static void count_ancestors(struct candidates *candidates_left, struct candidate *candidate)
{
    const struct candidate *parent = candidate->parents.count ? candidate->parents.items[0] : NULL;
    if (candidate->parents.count > 1)
        candidate->ancestors = walk_ancestors(candidates_left, candidate);
    else
        candidate->ancestors = 1 + (parent && !parent->cleared ? parent->ancestors : 0);
}

/* How far a commit is from the good ones and from the nearest of those already tried. */
static size_t room_around(const struct candidate *candidate, const struct vec *tried)
{
    size_t room = candidate->ancestors;
    for (size_t i = 0; i < tried->count; i++) {
        size_t other = ((const struct candidate *)tried->items[i])->ancestors;
        size_t distance =
            other > candidate->ancestors ? other - candidate->ancestors : candidate->ancestors - other;
        room = distance < room ? distance : room;
    }
    return room;
}

/*
 * With nothing skipped, this is the commit that halves the suspects. Commits that do not build come
 * in stretches, so after a skip it is the middle of the widest gap, not the skipped one's
 * neighbour.
 */
struct candidate *candidates_next(struct candidates *candidates_left)
{
    struct vec tried = {0}, untried = {0};
    for (size_t i = candidates_left->all.count; i-- > 0;) {
        struct candidate *candidate = candidates_left->all.items[i];
        if (candidate->cleared)
            continue;
        count_ancestors(candidates_left, candidate);
        vec_push(candidate->skipped || candidate == candidates_left->bad ? &tried : &untried, candidate);
    }
    struct candidate *best = NULL;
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

static void clear(struct candidates *candidates_left, bool walked)
{
    for (size_t i = 0; i < candidates_left->all.count; i++) {
        struct candidate *candidate = candidates_left->all.items[i];
        candidate->cleared |= (candidate->walk == candidates_left->walk) == walked;
    }
}

void candidates_mark_good(struct candidates *candidates_left, struct candidate *good)
{
    candidates_left->count -= walk_ancestors(candidates_left, good);
    clear(candidates_left, true);
}

void candidates_mark_bad(struct candidates *candidates_left, struct candidate *bad)
{
    candidates_left->bad = bad;
    candidates_left->count = walk_ancestors(candidates_left, bad);
    clear(candidates_left, false);
}
