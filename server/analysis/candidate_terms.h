/* Finds the selector terms that are true of every failing device. only_on() combines them. */
#pragma once

#include "common/jobfile/selector.h"
#include "common/util/map.h"

struct candidate_term {
    struct selector_term selector;
    char *value;      /* for display, in the device's own spelling */
    int cost;         /* 1, plus more for each alternative or for a likely coincidence */
    struct map known; /* caches whether the term matches each value of the attribute */
    int rank;         /* the lowest rank is the most plausible cause */
};

/*
 * Appends a struct candidate_term for each term, sorted by rank. `failing` and `passing` hold
 * device attributes. only_on.h describes the hint.
 */
void candidate_terms_find(const struct vec *failing, const struct vec *passing, const char *hint,
                          struct vec *terms);
bool candidate_term_matches(struct candidate_term *term, const json_t *attrs);
/* Returns true if the first term may only repeat the second, as platform may repeat cpu. */
bool candidate_term_may_repeat(const struct candidate_term *term,
                               const struct candidate_term *other);
json_t *candidate_term_to_json(const struct candidate_term *term);
void candidate_term_free(struct candidate_term *term);
