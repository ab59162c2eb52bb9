/* The single terms that hold for every failing device, from which only_on() builds its sets. */
#pragma once

#include "common/jobfile/selector.h"
#include "common/util/map.h"

struct suspect {
    struct selector_term term;
    char *value;      /* as it is shown: in the device's own spelling */
    int cost;         /* 1, and more for each alternative or for a likely coincidence */
    struct map known; /* a value of the attribute -> whether the term holds for it */
    int rank;         /* the lowest is what a maintainer suspects first */
};

/* Both hold attrs. Adds a struct suspect for each term, in order of rank. See only_on() for hint.
 */
void suspects_find(const struct vec *failing, const struct vec *passing, const char *hint,
                   struct vec *suspects);
bool suspect_holds(struct suspect *suspect, const json_t *attrs);
/* Whether the first is another name for the second, as platform may be for cpu. */
bool suspect_may_restate(const struct suspect *suspect, const struct suspect *other);
json_t *suspect_to_json(const struct suspect *suspect);
void suspect_free(struct suspect *suspect);
