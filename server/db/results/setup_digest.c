#include "server/db/results/setup_digest.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/digest.h"

#define SETUP_DIGITS 15

int64_t setup_digest(const struct run_spec *spec, const struct suite_spec *suite)
{
    json_t *env = json_object();
    json_object_update(env, spec->env);
    json_object_update(env, suite->env);
    /* The null is part of the text from which the stored digests were computed. */
    json_t *setup = json_pack("[O?, s?, n, o]", suite->run, suite->builtin, env);
    char *text = json_dumps(setup, JSON_COMPACT | JSON_SORT_KEYS);
    struct digest digest = digest_of(text, strlen(text));
    free(text);
    json_decref(setup);
    digest.hex[SETUP_DIGITS] = '\0';
    return strtoll(digest.hex, NULL, 16);
}
