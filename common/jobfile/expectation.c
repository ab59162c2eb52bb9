#include "common/jobfile/expectation.h"

#include <stdlib.h>

#include "common/config/field.h"
#include "common/protocol/result.h"
#include "common/util/text.h"

#define EXPECTATION_LIMIT 10000

#define KEY(member) #member, FIELD_TEXT, offsetof(struct expectation, member)
static const struct field FIELDS[] = {{KEY(test)}, {KEY(where)}, {KEY(result)}, {KEY(why)}, {0}};

static bool read_expectation(struct expectation *expectation, const struct document *document,
                             const json_t *value, struct error *error)
{
    static const char *const results[] = {"fail", "flaky", NULL};
    if (!fields_read(FIELDS, document, value, expectation, error))
        return false;
    int result = expectation->result ? text_index(results, text_lower(expectation->result)) : 0;
    expectation->flaky = result == 1;
    const char *key = NULL;
    if (!expectation->test)
        error_set(error, ERROR_INVALID, "expect: it names no test; add 'test: PATTERN'");
    else if (result < 0 && (key = "result"))
        error_set(error, ERROR_INVALID, "expect: '%s' is not a result; write fail or flaky",
                  expectation->result);
    else if (!expectation->where ||
             selector_parse(&expectation->selector, expectation->where, error))
        return true;
    else
        key = "where";
    return document_locate(document, value, key, error);
}

bool expectations_read(struct vec *expectations, const struct document *document,
                       const json_t *value, struct error *error)
{
    size_t count = json_is_array(value) ? json_array_size(value) : value != NULL;
    if (count > EXPECTATION_LIMIT) {
        error_set(error, ERROR_INVALID, "expect: there are over %d entries; use patterns",
                  EXPECTATION_LIMIT);
        return document_locate(document, value, NULL, error);
    }
    for (size_t i = 0; i < count; i++) {
        struct expectation *expectation = mem_alloc(sizeof(*expectation));
        vec_push(expectations, expectation);
        if (!read_expectation(expectation, document,
                              json_is_array(value) ? json_array_get(value, i) : value, error))
            return false;
    }
    return true;
}

void expectations_free(struct vec *expectations)
{
    for (struct expectation *expectation; (expectation = vec_pop(expectations));) {
        selector_free(&expectation->selector);
        fields_free(FIELDS, expectation);
        free(expectation);
    }
    vec_free(expectations);
}

void expectations_for_device(const struct vec *expectations, const struct attributes *attrs,
                             struct vec *applicable)
{
    for (size_t i = 0; i < expectations->count; i++) {
        struct expectation *expectation = expectations->items[i];
        if (selector_all_terms_match(&expectation->selector, attrs))
            vec_push(applicable, expectation);
    }
}

const struct expectation *expectations_find(const struct vec *expectations, const char *test)
{
    for (size_t i = 0; i < expectations->count; i++) {
        const struct expectation *expectation = expectations->items[i];
        if (test_name_matches(expectation->test, test))
            return expectation;
    }
    return NULL;
}
