/* Finds a run's suites by name. run_spec.h declares these functions. */
#include <stdlib.h>
#include <string.h>

#include "common/jobfile/run_spec.h"
#include "common/util/text.h"

#define CHOICES_SHOWN 12

const struct suite_spec *run_spec_suite(const struct run_spec *spec, const char *name)
{
    for (size_t i = 0; i < spec->suite_count; i++) {
        if (text_equal(spec->suites[i].name, name))
            return &spec->suites[i];
    }
    return NULL;
}

bool run_spec_suggest(const struct run_spec *spec, const char *name, struct error *error)
{
    /* If the name looks like a variant of some suite, suggest that suite's variants. */
    struct strings bases = {0}, variants = {0};
    for (size_t i = 0; i < spec->suite_count; i++) {
        const struct suite_spec *suite = &spec->suites[i];
        if (!strings_contain(&bases, suite->base_name))
            strings_add(&bases, suite->base_name);
        if (text_starts_with(name, suite->base_name) && name[strlen(suite->base_name)] == '[')
            strings_add(&variants, suite->name);
    }
    const struct strings *names = variants.count ? &variants : &bases;
    const char *shown[CHOICES_SHOWN + 1] = {NULL};
    for (size_t i = 0; i < names->count && i < CHOICES_SHOWN; i++)
        shown[i] = i + 1 == CHOICES_SHOWN && i + 1 < names->count ? "another" : names->items[i];
    char *choices = text_choices(shown);
    char *start = mem_strndup(name, text_truncated_length(name, 256));
    const char *nearest = text_nearest((const char *const *)names->items, start);
    if (nearest)
        error_remedy(error, "did you mean '%s'?", nearest);
    else
        error_remedy(error, "choose %s", choices);
    free(start);
    free(choices);
    strings_free(&variants);
    strings_free(&bases);
    return false;
}
