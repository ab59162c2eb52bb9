#include "common/report/console/retry_tracker.h"

#include <stdlib.h>

/* The state of a test name that has failed at least once. */
struct failure {
    const char *current_name; /* the numbered name that later results are added under, or NULL */
    int64_t process;          /* the process in which it last failed */
    bool is_unresolved;       /* it has not passed since */
    bool is_retriable;
    /* It failed in two runs, and a retry of the second does not clear the first. */
    bool is_permanent;
};

void retry_tracker_begin_run(struct retry_tracker *retries, const struct results *results,
                             struct retry_hints hints)
{
    retries->hints = hints;
    retries->first_process = results->processes;
    retries->test_count = 0;
    retries->has_other_tests = retries->has_non_failing = false;
}

void retry_tracker_inspect(struct retry_tracker *retries, const struct test_result *result)
{
    const struct failure *failure = result->name ? map_get(&retries->failures, result->name) : NULL;
    retries->test_count++;
    retries->has_other_tests |= !result->unnamed && !(failure && failure->is_retriable);
    retries->has_other_tests |= retries->test_count > retries->retriable;
    retries->has_non_failing |= !test_status_is_failing(result->status);
}

static void set_retriable(struct retry_tracker *retries, struct failure *failure, bool is_retriable)
{
    retries->retriable -= failure->is_retriable;
    retries->retriable += is_retriable;
    failure->is_retriable = is_retriable;
}

/* Returns whether the current run is a retry of this failure. */
static bool is_retried(const struct retry_tracker *retries, const struct failure *failure)
{
    return !failure->is_permanent && (failure->process >= retries->first_process ||
                                      retries->hints.is_retry || !retries->has_other_tests);
}

static void record_failure(struct retry_tracker *retries, const char *name, int64_t process)
{
    struct failure *failure = map_get(&retries->failures, name);
    if (!failure) {
        failure = mem_alloc(sizeof(*failure));
        map_put(&retries->failures, name, failure);
    }
    failure->is_permanent = failure->is_unresolved && !is_retried(retries, failure);
    if (!failure->is_unresolved)
        set_retriable(retries, failure, retries->has_non_failing || retries->hints.may_be_retried);
    failure->is_unresolved = true;
    failure->process = process;
}

void retry_tracker_add(struct retry_tracker *retries, struct results *results,
                       const struct test_result *result, bool is_distinct)
{
    struct test_result test = *result;
    test.process += retries->first_process;
    if (is_distinct || test.unnamed) {
        results_add_distinct(results, &test);
        return;
    }
    struct failure *failure = map_get(&retries->failures, test.name);
    bool passes = test.status == TEST_PASSED || test.status == TEST_FLAKY;
    if (failure && failure->is_unresolved && passes && !is_retried(retries, failure)) {
        results_add_distinct(results, &test);
        const struct test_result *added = results->tests.items[results->tests.count - 1];
        failure->current_name = added->name;
    } else {
        test.name = failure && failure->current_name ? (char *)failure->current_name : test.name;
        results_add(results, &test);
    }
    if (test_status_is_failing(test.status)) {
        record_failure(retries, result->name, test.process);
    } else if (failure && passes) {
        failure->is_unresolved = false;
        set_retriable(retries, failure, false);
    }
}

void retry_tracker_free(struct retry_tracker *retries)
{
    map_free(&retries->failures, free);
    *retries = (struct retry_tracker){0};
}
