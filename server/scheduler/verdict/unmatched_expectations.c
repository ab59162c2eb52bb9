#include "server/scheduler/verdict/unmatched_expectations.h"

#include <string.h>

#include "common/jobfile/expectation.h"
#include "common/util/text.h"

#define ENTRIES_SHOWN 3
#define NAME_SHOWN 200
/* Bounds the search for a misspelling. */
#define CANDIDATE_LIMIT 20

static bool matches_some(const char *pattern, const struct results *results)
{
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *test = results->tests.items[i];
        if (!test->unnamed && test_name_matches(pattern, test->name))
            return true;
    }
    return false;
}

/*
 * Lists the names by which an entry could refer to the unexpected failures. Returns whether all the
 * results have names.
 */
static bool list_candidates(const struct results *results, const char **names)
{
    size_t count = 0;
    bool are_named = true;
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *test = results->tests.items[i];
        are_named &= !test->unnamed;
        const char *name = test_result_fails_job(test) && !test->unnamed ? test->name : NULL;
        while (name && count < CANDIDATE_LIMIT) {
            if (strlen(name) <= NAME_SHOWN)
                names[count++] = name;
            name = strstr(name, "::");
            name = name ? name + strlen("::") : NULL;
        }
    }
    names[count] = NULL;
    return are_named;
}

void unmatched_expectations_describe(const struct vec *expectations, const struct results *results,
                                     bool is_whole_suite, struct buffer *out)
{
    if (!expectations->count)
        return;
    const char *candidates[CANDIDATE_LIMIT + 1];
    bool is_certain = list_candidates(results, candidates) && is_whole_suite;
    size_t count = 0;
    for (size_t i = 0; (is_certain || *candidates) && i < expectations->count; i++) {
        const char *pattern = ((const struct expectation *)expectations->items[i])->test;
        bool may_search = count < ENTRIES_SHOWN && strlen(pattern) <= NAME_SHOWN;
        const char *nearest = may_search ? text_nearest(candidates, pattern) : NULL;
        if ((!is_certain && !nearest) || matches_some(pattern, results) || ++count > ENTRIES_SHOWN)
            continue;
        buffer_printf(out, " The expect entry '%.*s' matches no test%s",
                      (int)text_truncated_length(pattern, NAME_SHOWN), pattern,
                      is_certain ? "" : " that this job names");
        if (nearest)
            buffer_printf(out, "; the nearest failure is '%s'", nearest);
        buffer_add_char(out, '.');
    }
    if (count > ENTRIES_SHOWN)
        buffer_printf(out, " In all, %zu entries match no test.", count);
}
