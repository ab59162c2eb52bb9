#include "server/cli/bisect/candidates.h"

#include <stdlib.h>

#include "common/util/map.h"

void candidates_read(struct candidates *set, const char *lines)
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
    *set = (struct candidates){.count = oldest_first.count};
    for (struct candidate *candidate; (candidate = vec_pop(&oldest_first));)
        vec_push(&set->all, candidate);
    set->bad = set->all.items[0];
    vec_free(&oldest_first);
    map_free(&by_id, NULL);
    strings_free(&rows);
}

void candidates_free(struct candidates *set)
{
    for (struct candidate *candidate; (candidate = vec_pop(&set->all));) {
        vec_free(&candidate->parents);
        free(candidate->id);
        free(candidate);
    }
    vec_free(&set->all);
}

/*
 * Marks a commit and its ancestors with a new traversal number. Returns how many of them are not
 * ruled out.
 */
static size_t walk_ancestors(struct candidates *set, struct candidate *start)
{
    struct vec pending = {0};
    size_t count = 0;
    start->walk = ++set->walk;
    for (struct candidate *candidate = start; candidate; candidate = vec_pop(&pending), count++) {
        for (size_t i = 0; i < candidate->parents.count; i++) {
            struct candidate *parent = candidate->parents.items[i];
            if (!parent->ruled_out && parent->walk != set->walk)
                vec_push(&pending, parent);
            parent->walk = set->walk;
        }
    }
    vec_free(&pending);
    return count;
}

static void count_ancestors(struct candidates *set, struct candidate *candidate)
{
    const struct candidate *parent = candidate->parents.count ? candidate->parents.items[0] : NULL;
    if (candidate->parents.count > 1)
        candidate->ancestors = walk_ancestors(set, candidate);
    else
        candidate->ancestors = 1 + (parent && !parent->ruled_out ? parent->ancestors : 0);
}

/* Returns the distance from a commit to the good commits or to the nearest tested commit. */
static size_t distance_to_tested(const struct candidate *candidate, const struct vec *tested)
{
    size_t nearest = candidate->ancestors;
    for (size_t i = 0; i < tested->count; i++) {
        size_t other = ((const struct candidate *)tested->items[i])->ancestors;
        size_t distance = other > candidate->ancestors ? other - candidate->ancestors
                                                       : candidate->ancestors - other;
        nearest = distance < nearest ? distance : nearest;
    }
    return nearest;
}

/*
 * If no commit has been skipped, this chooses the commit that halves the candidates. Commits that
 * do not build are usually consecutive, so after a skip it chooses the middle of the widest
 * untested gap instead of a neighbour of the skipped commit.
 */
struct candidate *candidates_next(struct candidates *set)
{
    struct vec tested = {0}, untested = {0};
    for (size_t i = set->all.count; i-- > 0;) {
        struct candidate *candidate = set->all.items[i];
        if (candidate->ruled_out)
            continue;
        count_ancestors(set, candidate);
        vec_push(candidate->skipped || candidate == set->bad ? &tested : &untested, candidate);
    }
    struct candidate *best = NULL;
    size_t best_distance = 0;
    for (size_t i = 0; i < untested.count; i++) {
        size_t nearest = distance_to_tested(untested.items[i], &tested);
        if (!best || nearest > best_distance) {
            best = untested.items[i];
            best_distance = nearest;
        }
    }
    vec_free(&tested);
    vec_free(&untested);
    return best;
}

/* Rules out the commits that the last traversal visited, or else those that it did not visit. */
static void rule_out(struct candidates *set, bool visited)
{
    for (size_t i = 0; i < set->all.count; i++) {
        struct candidate *candidate = set->all.items[i];
        candidate->ruled_out |= (candidate->walk == set->walk) == visited;
    }
}

void candidates_mark_good(struct candidates *set, struct candidate *good)
{
    set->count -= walk_ancestors(set, good);
    rule_out(set, true);
}

void candidates_mark_bad(struct candidates *set, struct candidate *bad)
{
    set->bad = bad;
    set->count = walk_ancestors(set, bad);
    rule_out(set, false);
}
