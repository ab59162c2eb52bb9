/*
 * Every candidate term matches all failing devices, so a set of terms fits if no passing device
 * matches all of them. Each term has a bit mask of the passing devices that it matches. The solver
 * searches for the cheapest sets whose masks have an empty intersection.
 */
#include "server/analysis/only_on.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"
#include "server/analysis/candidate_terms.h"

#define TERM_LIMIT 4
#define COST_LIMIT 6
#define CANDIDATE_LIMIT 48
#define SET_LIMIT 16

struct candidate {
    const struct candidate_term *term;
    uint64_t *passing; /* one bit for each device, set if the term matches it */
    uint64_t *others;
};

struct set {
    const struct candidate *terms[TERM_LIMIT];
    size_t count;
};

struct solver {
    struct vec failing, passing, others; /* of device attributes */
    struct candidate candidates[CANDIDATE_LIMIT];
    size_t candidate_count;
    uint64_t *remaining[TERM_LIMIT + 1]; /* the passing devices that match the first N terms */
    struct set sets[SET_LIMIT + 1];      /* the best sets so far, best first */
    size_t set_count;
};

static size_t words_for(const struct vec *devices)
{
    return devices->count / 64 + 1;
}

/* Adds each device once. The same card with another driver counts as another device. */
static void add_distinct_devices(const json_t *array, struct vec *devices)
{
    struct map by_id = {0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *attrs = json_array_get(array, i);
        int64_t id = json_get_int(attrs, "id");
        if (!json_is_object(attrs) || (id && json_equal(map_get_id(&by_id, id), attrs)))
            continue;
        map_put_id(&by_id, id, attrs);
        vec_push(devices, attrs);
    }
    map_free(&by_id, NULL);
}

static uint64_t *bits_of(struct candidate_term *term, const struct vec *devices)
{
    uint64_t *bits = mem_alloc(words_for(devices) * sizeof(*bits));
    for (size_t i = 0; i < devices->count; i++)
        bits[i / 64] |= (uint64_t)candidate_term_matches(term, devices->items[i]) << i % 64;
    return bits;
}

static bool same_bits(const uint64_t *a, const uint64_t *b, const struct vec *devices)
{
    return memcmp(a, b, words_for(devices) * sizeof(*a)) == 0;
}

/* Returns true if the term repeats an earlier term, or if it excludes no passing device. */
static bool is_redundant(const struct solver *solver, const struct candidate *candidate)
{
    for (size_t i = 0; i < solver->candidate_count; i++) {
        const struct candidate *earlier = &solver->candidates[i];
        if (candidate_term_may_repeat(candidate->term, earlier->term) &&
            same_bits(candidate->passing, earlier->passing, &solver->passing) &&
            same_bits(candidate->others, earlier->others, &solver->others))
            return true;
    }
    return same_bits(candidate->passing, solver->remaining[0], &solver->passing);
}

static void add_candidate(struct solver *solver, struct candidate_term *term)
{
    struct candidate candidate = {term, bits_of(term, &solver->passing),
                                  bits_of(term, &solver->others)};
    if (solver->candidate_count < CANDIDATE_LIMIT && !is_redundant(solver, &candidate)) {
        solver->candidates[solver->candidate_count++] = candidate;
    } else {
        free(candidate.passing);
        free(candidate.others);
    }
}

/* Terms are sorted by rank, so sets are compared by their least plausible terms first. */
static bool comes_before(const struct set *a, const struct set *b)
{
    for (size_t i = 1; i <= a->count && i <= b->count; i++) {
        if (a->terms[a->count - i] != b->terms[b->count - i])
            return a->terms[a->count - i] < b->terms[b->count - i];
    }
    return false;
}

static void keep_set(struct solver *solver, const struct set *set)
{
    size_t at = solver->set_count;
    for (; at && comes_before(set, &solver->sets[at - 1]); at--)
        solver->sets[at] = solver->sets[at - 1];
    solver->sets[at] = *set;
    solver->set_count += solver->set_count < SET_LIMIT;
}

/* Tries every way to complete the set within the budget, using the candidates from `first` on. */
static void search_sets(struct solver *solver, struct set set, size_t first, int budget)
{
    size_t words = words_for(&solver->passing);
    const uint64_t *before = solver->remaining[set.count];
    uint64_t *after = solver->remaining[++set.count];
    for (size_t i = first; i < solver->candidate_count; i++) {
        const struct candidate *candidate = &solver->candidates[i];
        if (candidate->term->cost > budget)
            continue;
        uint64_t any = 0;
        for (size_t j = 0; j < words; j++) {
            after[j] = before[j] & candidate->passing[j];
            any |= after[j];
        }
        set.terms[set.count - 1] = candidate;
        if (!any)
            keep_set(solver, &set);
        else if (set.count < TERM_LIMIT && !same_bits(before, after, &solver->passing))
            search_sets(solver, set, i + 1, budget - candidate->term->cost);
    }
}

static bool holds_for_other(const struct set *set, size_t index)
{
    for (size_t i = 0; i < set->count; i++) {
        if (!(set->terms[i]->others[index / 64] >> index % 64 & 1))
            return false;
    }
    return true;
}

/* Returns the device whose result would rule out the most sets, whether it passes or fails. */
static json_t *find_deciding_device(const struct solver *solver)
{
    json_t *best = NULL;
    size_t best_score = 0;
    for (size_t i = 0; i < solver->others.count; i++) {
        size_t holding = 0;
        for (size_t j = 0; j < solver->set_count; j++)
            holding += holds_for_other(&solver->sets[j], i);
        size_t score = holding * (solver->set_count - holding);
        json_t *attrs = solver->others.items[i];
        if (score > best_score &&
            device_is_host(attrs) == device_is_host(solver->failing.items[0])) {
            best = attrs;
            best_score = score;
        }
    }
    return best;
}

static json_t *set_to_json(const struct set *set)
{
    json_t *json = json_array();
    for (size_t i = 0; i < set->count; i++)
        json_array_append_new(json, candidate_term_to_json(set->terms[i]->term));
    return json;
}

static json_t *solution_to_json(const struct solver *solver)
{
    json_t *json = json_pack("{s:o, s:{s:I, s:I}}", "only_on", set_to_json(&solver->sets[0]),
                             "devices", "failing", (json_int_t)solver->failing.count, "passing",
                             (json_int_t)solver->passing.count);
    if (solver->set_count > 1) {
        json_t *alternatives = json_array();
        for (size_t i = 1; i < solver->set_count; i++)
            json_array_append_new(alternatives, set_to_json(&solver->sets[i]));
        json_object_set_new(json, "or_only_on", alternatives);
    }
    const json_t *deciding_device = find_deciding_device(solver);
    if (deciding_device)
        json_object_set_new(json, "settled_by", json_deep_copy(deciding_device));
    return json;
}

static json_t *solve(struct solver *solver, const char *hint)
{
    struct vec terms = {0};
    candidate_terms_find(&solver->failing, &solver->passing, hint, &terms);
    for (size_t i = 0; i <= TERM_LIMIT; i++)
        solver->remaining[i] = mem_alloc(words_for(&solver->passing) * sizeof(uint64_t));
    for (size_t i = 0; i < solver->passing.count; i++)
        solver->remaining[0][i / 64] |= (uint64_t)1 << i % 64;
    for (size_t i = 0; i < terms.count; i++)
        add_candidate(solver, terms.items[i]);

    for (int budget = 1; budget <= COST_LIMIT && !solver->set_count; budget++)
        search_sets(solver, (struct set){0}, 0, budget);
    json_t *json = solver->set_count ? solution_to_json(solver) : NULL;

    for (size_t i = 0; i < solver->candidate_count; i++) {
        free(solver->candidates[i].passing);
        free(solver->candidates[i].others);
    }
    for (size_t i = 0; i <= TERM_LIMIT; i++)
        free(solver->remaining[i]);
    for (struct candidate_term *term; (term = vec_pop(&terms));)
        candidate_term_free(term);
    vec_free(&terms);
    return json;
}

json_t *only_on(const json_t *failing, const json_t *passing, const json_t *others,
                const char *hint)
{
    struct solver solver = {0};
    add_distinct_devices(failing, &solver.failing);
    add_distinct_devices(passing, &solver.passing);
    add_distinct_devices(others, &solver.others);
    json_t *json = solver.failing.count && solver.passing.count ? solve(&solver, hint) : NULL;
    vec_free(&solver.failing);
    vec_free(&solver.passing);
    vec_free(&solver.others);
    return json;
}
