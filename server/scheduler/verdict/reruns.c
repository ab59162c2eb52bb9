#include "server/scheduler/verdict/reruns.h"

#include <stdlib.h>

#include "server/scheduler/verdict/test_names.h"

void reruns_save(struct rerun_state **kept, const struct attempt *attempt,
                 const struct results *results)
{
    struct rerun_state *earlier = mem_alloc(sizeof(*earlier));
    earlier->complete = attempt->complete;
    earlier->unrun = attempt->unrun;
    earlier->verdict = *kept ? (*kept)->verdict : attempt->verdict;
    for (size_t i = 0; i < results->tests.count; i++)
        results_add(&earlier->results, results->tests.items[i]);
    reruns_free(kept);
    *kept = earlier;
}

void reruns_free(struct rerun_state **earlier)
{
    if (*earlier)
        results_free(&(*earlier)->results);
    free(*earlier);
    *earlier = NULL;
}

void reruns_list_failed_tests(const struct rerun_state *earlier, const struct attributes *attrs,
                              struct strings *names)
{
    for (size_t i = 0; i < earlier->results.tests.count; i++) {
        const struct test_result *test = earlier->results.tests.items[i];
        if (test_result_fails_job(test) && !test->unnamed)
            strings_take(names, test_names_specialise(test->name, attrs));
    }
}

/* A collateral failure was caused by another test's fault, so a later pass is not a flake. */
static struct test_result result_after_pass(struct test_result failure)
{
    if (failure.notes.marks & MARK_COLLATERAL)
        return (struct test_result){failure.name, TEST_PASSED, -1, .unnamed = failure.unnamed};
    failure.status = TEST_FLAKY;
    return failure;
}

static struct test_result merge_test(const struct test_result *before,
                                     const struct test_result *again)
{
    if (again->status == TEST_SKIPPED)
        return *before;
    if (test_status_is_failing(before->status))
        return test_status_is_failing(again->status) ? *again : result_after_pass(*before);
    if (before->status == TEST_SKIPPED || test_result_is_crash(again))
        return *again;
    if (again->status == TEST_PASSED || (again->notes.marks & MARK_COLLATERAL))
        return *before;
    return result_after_pass(*again);
}

static const struct test_result *find_same_test(const struct results *results,
                                                const struct test_result *test)
{
    const struct test_result *again = map_get(&results->by_name, test->name);
    return again && !again->unnamed && !test->unnamed ? again : NULL;
}

/*
 * A runner that prints a dot for each passing test names only its failures. An earlier failure that
 * is not named again has therefore passed, if the rerun printed enough dots and ran either all the
 * tests or exactly the failed ones.
 */
static bool dots_cover_failures(const struct results *before, const struct results *results)
{
    size_t failures = 0, absent = 0, dots = 0;
    for (size_t i = 0; i < before->tests.count; i++) {
        const struct test_result *test = before->tests.items[i];
        failures += test_result_fails_job(test);
        absent += test_result_fails_job(test) && !find_same_test(results, test);
    }
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *test = results->tests.items[i];
        dots += test->unnamed && test->status == TEST_PASSED;
    }
    return dots >= absent &&
           (results->tests.count == failures || results->tests.count >= before->tests.count);
}

int64_t reruns_still_unrun(const struct rerun_state *earlier, const struct results *results)
{
    const struct results *before = &earlier->results;
    int64_t more = (int64_t)results->tests.count - (int64_t)before->tests.count;
    int64_t new_names = 0;
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *test = results->tests.items[i];
        new_names += !test->unnamed && !find_same_test(before, test);
    }
    /* A name may be new only because its test was an unnamed dot in the earlier attempt. */
    for (size_t i = 0; i < before->tests.count; i++)
        new_names -= ((const struct test_result *)before->tests.items[i])->unnamed;
    int64_t newly_run = more > new_names ? more : new_names;
    return newly_run <= 0               ? earlier->unrun
           : newly_run < earlier->unrun ? earlier->unrun - newly_run
                                        : 0;
}

void reruns_merge(const struct rerun_state *earlier, struct results *results, bool complete)
{
    const struct results *before = &earlier->results;
    bool covered = complete && dots_cover_failures(before, results);
    struct results merged = {.whole = results->whole};
    for (size_t i = 0; i < before->tests.count; i++) {
        const struct test_result *test = before->tests.items[i];
        const struct test_result *again = find_same_test(results, test);
        struct test_result kept = again ? merge_test(test, again)
                                  : covered && test_result_fails_job(test)
                                      ? result_after_pass(*test)
                                      : *test;
        results_add(&merged, &kept);
    }
    /* The rerun's dots are tests that are already counted, unless it has more tests than before. */
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *test = results->tests.items[i];
        bool is_new = test->unnamed ? test_status_is_failing(test->status) ||
                                          merged.tests.count < results->tests.count
                                    : !map_get(&merged.by_name, test->name);
        if (is_new)
            results_add(&merged, test);
    }
    results->whole = NULL;
    results_free(results);
    *results = merged;
}
