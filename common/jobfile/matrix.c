#include "common/jobfile/matrix.h"

#include <stdlib.h>
#include <string.h>

#include "common/config/field.h"
#include "common/jobfile/job_env.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

#define VARIABLE_LIMIT 16

static bool read_values(const char *name, const json_t *given, struct strings *values,
                        struct error *error)
{
    size_t count = json_is_array(given) ? json_array_size(given) : !json_is_null(given);
    if (!count || count > MATRIX_LIMIT)
        return error_set(error, ERROR_INVALID, "%s has %zu values; list 1 to %d", name, count,
                         MATRIX_LIMIT);
    for (size_t i = 0; i < count; i++) {
        char *value = field_scalar_text(json_is_array(given) ? json_array_get(given, i) : given);
        if (!value)
            return error_set(error, ERROR_INVALID,
                             "an item of %s is not a single value; write it like "
                             "'PRECISION: [fp16, fp32]', with \"\" for an empty one",
                             name);
        bool repeated = strings_contain(values, value);
        strings_take(values, value);
        if (repeated)
            return error_set(error, ERROR_INVALID, "%s lists '%s' twice; keep one", name, value);
    }
    return true;
}

/* Adds one more variable, by replacing each variant with a copy for each of its values. */
static bool add_variable(json_t **variants, const char *name, const struct strings *values,
                         struct error *error)
{
    if (json_array_size(*variants) * values->count > MATRIX_LIMIT)
        return error_set(error, ERROR_INVALID,
                         "with %s there are over %d combinations; use fewer values", name,
                         MATRIX_LIMIT);
    json_t *product = json_array();
    for (size_t i = 0; i < json_array_size(*variants); i++) {
        for (size_t j = 0; j < values->count; j++) {
            json_t *variant = json_copy(json_array_get(*variants, i));
            json_set_text(variant, name, values->items[j]);
            json_array_append_new(product, variant);
        }
    }
    json_decref(*variants);
    *variants = product;
    return true;
}

json_t *matrix_expand(const struct document *document, const json_t *matrix, struct error *error)
{
    if (!json_object_size(matrix) || json_object_size(matrix) > VARIABLE_LIMIT) {
        error_set(error, ERROR_INVALID,
                  "'matrix' must map 1 to %d variables to their values; write it like "
                  "'matrix: {PRECISION: [fp16, fp32]}'",
                  VARIABLE_LIMIT);
        document_locate(document, matrix, NULL, error);
        return NULL;
    }
    struct strings names = {0};
    const char *name;
    json_t *given;
    json_object_foreach ((json_t *)matrix, name, given)
        strings_add(&names, name);
    strings_sort(&names);

    json_t *variants = json_pack("[{}]");
    for (size_t i = 0; variants && i < names.count; i++) {
        struct strings values = {0};
        name = names.items[i];
        if (!job_env_check_name(name, error) ||
            !read_values(name, json_object_get(matrix, name), &values, error) ||
            !add_variable(&variants, name, &values, error)) {
            error_prefix(error, "matrix");
            document_locate(document, matrix, name, error);
            json_decref(variants);
            variants = NULL;
        }
        strings_free(&values);
    }
    strings_free(&names);
    return variants;
}

char *matrix_suffix(const json_t *variant)
{
    struct buffer suffix = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)variant, name, value)
        buffer_printf(&suffix, "%c%s=%s", suffix.length ? ',' : '[', name,
                      json_string_value(value));
    buffer_add(&suffix, suffix.length ? "]" : "");
    return buffer_take(&suffix);
}

bool matrix_agree(const json_t *variant, const json_t *other)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)variant, name, value) {
        const json_t *theirs = json_object_get(other, name);
        if (theirs && !json_equal(value, theirs))
            return false;
    }
    return true;
}

bool matrix_matches(const json_t *variant, const char *suffix)
{
    if (suffix[0] != '[' || !text_ends_with(suffix, "]"))
        return false;
    char *inside = mem_strndup(suffix + 1, strlen(suffix) - 2);
    struct strings terms = {0};
    strings_split(&terms, inside, ',');
    bool matches = true;
    for (size_t i = 0; matches && i < terms.count; i++) {
        char *equals = strchr(terms.items[i], '=');
        if (equals)
            *equals = '\0';
        matches = equals && text_equal(json_get_text(variant, terms.items[i]), equals + 1);
    }
    strings_free(&terms);
    free(inside);
    return matches;
}
