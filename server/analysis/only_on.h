/*
 * "Fails only on": the smallest sets of selector terms that hold for every device on which
 * something failed and for none on which it passed. Pure, and safe on any thread.
 */
#pragma once

#include "common/util/json.h"

/*
 * Each json_t is an array of devices' attrs, in which a device may repeat; others are those of
 * the farm that could still run the test, and may be NULL. hint is the attribute that the failure's
 * own words point to, which is then suspected first; or NULL. Returns NULL if no claim can be made,
 * and otherwise an object to merge into a finding:
 *
 *     {"only_on": [term],                         the set to suspect first
 *      "devices": {"failing": 2, "passing": 5},
 *      "or_only_on": [[term]],                    sets that explain as well, if any, in that order
 *      "settled_by": attrs}                       one of others on which they disagree, if any
 *
 * A term is {"key", "value"}, with an "op" unless that is "=". Its value is a string.
 */
json_t *only_on(const json_t *failing, const json_t *passing, const json_t *others,
                const char *hint);
