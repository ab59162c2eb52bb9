/*
 * Computes "fails only on": the smallest sets of selector terms that match every device on which a
 * test failed, and no device on which it passed. It has no side effects, and is safe on any thread.
 */
#pragma once

#include "common/util/json.h"

/*
 * The first three arguments are arrays of device attributes, which may contain duplicates. `others`
 * lists the devices that could run the test but have not, and may be NULL. `hint` is the attribute
 * that the failure's message points to, which is then ranked first, or NULL. Returns NULL if no set
 * fits, or an object to merge into a finding:
 *
 *     {"only_on": [term],                         the most plausible set
 *      "devices": {"failing": 2, "passing": 5},
 *      "or_only_on": [[term]],                    other sets that fit, if any, by plausibility
 *      "settled_by": attrs}                       a device of `others` that tells them apart
 *
 * A term is {"key", "value"}, with an "op" unless the operator is "=". Its value is a string.
 */
json_t *only_on(const json_t *failing, const json_t *passing, const json_t *others,
                const char *hint);
