#include "common/report/formats/junit_duplicates.h"

#include <stdlib.h>
#include <string.h>

#include "common/report/text/scan.h"

/* pytest writes a second case for an error in teardown, and xdist does so for a crash there. */
static bool is_teardown_error(const struct test_result *result)
{
    const char *message = result->message;
    return result->status == TEST_FAILED && message &&
           (strcasestr(message, "teardown") || scan(message, "failed on setup with \"worker "));
}

/* Merges a teardown error into its test. If the test had already failed, its message is kept. */
static void join_teardown(struct results *results, struct test_result *test,
                          const struct test_result *teardown)
{
    if (test->status != TEST_FAILED) {
        results_add(results, teardown);
        return;
    }
    char *detail = mem_printf("%s\n\n%s", test->detail ? test->detail : "",
                              teardown->detail ? teardown->detail : "");
    test_result_set_text(test, test->message, detail, &results->text_bytes);
    test->notes.marks |= teardown->notes.marks;
    free(detail);
}

void junit_duplicates_add(struct junit_duplicates *cases, struct results *results,
                          const struct test_result *result, bool is_retry)
{
    struct test_result *first = result->unnamed ? NULL : map_get(&results->by_name, result->name);
    if (first && is_teardown_error(result)) {
        join_teardown(results, first, result);
    } else if (first && is_retry) {
        results_add(results, result);
    } else {
        results_add_distinct(results, result);
        if (first) {
            vec_push(&cases->originals, first);
            vec_push(&cases->duplicates, results->tests.items[results->tests.count - 1]);
        }
    }
}

/*
 * Returns whether the totals count each name once, which means that the duplicates are retries.
 * Some runners count assertions in "tests", which may match by chance. A pass after a failure is
 * therefore a retry only if the totals also omit a failure.
 */
static bool shows_retries(const struct junit_duplicates *cases, const struct results *results,
                          const struct junit_totals *totals)
{
    size_t repeated = cases->duplicates.count - totals->first_duplicate;
    if (totals->tests != (int64_t)(results->tests.count - totals->first_test - repeated))
        return false;
    for (size_t i = totals->first_duplicate; i < cases->duplicates.count; i++) {
        const struct test_result *later = cases->duplicates.items[i];
        if (!test_status_is_failing(later->status) && totals->failing_cases &&
            totals->failures >= totals->failing_cases &&
            test_status_is_failing(((struct test_result *)cases->originals.items[i])->status))
            return false;
    }
    return true;
}

void junit_duplicates_resolve(struct junit_duplicates *cases, struct results *results,
                              const struct junit_totals *totals)
{
    if (!totals->tests) /* the enclosing suite may have totals */
        return;
    if (shows_retries(cases, results, totals)) {
        struct vec joined = {0};
        for (size_t i = totals->first_duplicate; i < cases->duplicates.count; i++) {
            struct test_result attempt = *(struct test_result *)cases->duplicates.items[i];
            attempt.name = ((struct test_result *)cases->originals.items[i])->name;
            results_add(results, &attempt);
            vec_push(&joined, cases->duplicates.items[i]);
        }
        results_remove(results, &joined);
        vec_free(&joined);
    }
    cases->originals.count = cases->duplicates.count = totals->first_duplicate;
}

void junit_duplicates_free(struct junit_duplicates *cases)
{
    vec_free(&cases->originals);
    vec_free(&cases->duplicates);
}
