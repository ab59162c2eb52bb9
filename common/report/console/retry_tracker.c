#include "common/report/console/retry_tracker.h"

#include <stdlib.h>

/* A name under which some test has failed. */
struct failure {
    const char *namesake; /* the test that the name now stands for, if not the first to have it */
    int64_t process;      /* in which it last failed */
    bool is_open;         /* it has not passed since */
    bool is_retriable;
    bool stands; /* it failed in two runs, and a retry of the later says nothing of the earlier */
};

void repeats_begin(struct repeats *repeats, const struct results *results,
                   struct repeat_hints hints)
{
    repeats->hints = hints;
    repeats->first_process = results->processes;
    repeats->size = 0;
    repeats->has_others = repeats->has_sound = false;
}

void repeats_survey(struct repeats *repeats, const struct test_result *result)
{
    const struct failure *failure = result->name ? map_get(&repeats->failures, result->name) : NULL;
    repeats->size++;
    repeats->has_others |= !result->unnamed && !(failure && failure->is_retriable);
    repeats->has_others |= repeats->size > repeats->retriable;
    repeats->has_sound |= !test_status_is_failing(result->status);
}

static void set_retriable(struct repeats *repeats, struct failure *failure, bool is_retriable)
{
    repeats->retriable -= failure->is_retriable;
    repeats->retriable += is_retriable;
    failure->is_retriable = is_retriable;
}

/* Whether the run in hand only tries that failure again. */
static bool is_retried(const struct repeats *repeats, const struct failure *failure)
{
    return !failure->stands && (failure->process >= repeats->first_process ||
                                repeats->hints.is_retry || !repeats->has_others);
}

static void note_failure(struct repeats *repeats, const char *name, int64_t process)
{
    struct failure *failure = map_get(&repeats->failures, name);
    if (!failure) {
        failure = mem_alloc(sizeof(*failure));
        map_put(&repeats->failures, name, failure);
    }
    failure->stands = failure->is_open && !is_retried(repeats, failure);
    if (!failure->is_open)
        set_retriable(repeats, failure, repeats->has_sound || repeats->hints.may_be_retried);
    failure->is_open = true;
    failure->process = process;
}

void repeats_add(struct repeats *repeats, struct results *results, const struct test_result *result,
                 bool is_distinct)
{
    struct test_result test = *result;
    test.process += repeats->first_process;
    if (is_distinct || test.unnamed) {
        results_add_distinct(results, &test);
        return;
    }
    struct failure *failure = map_get(&repeats->failures, test.name);
    bool passes = test.status == TEST_PASSED || test.status == TEST_FLAKY;
    if (failure && failure->is_open && passes && !is_retried(repeats, failure)) {
        results_add_distinct(results, &test);
        const struct test_result *added = results->tests.items[results->tests.count - 1];
        failure->namesake = added->name;
    } else {
        test.name = failure && failure->namesake ? (char *)failure->namesake : test.name;
        results_add(results, &test);
    }
    if (test_status_is_failing(test.status)) {
        note_failure(repeats, result->name, test.process);
    } else if (failure && passes) {
        failure->is_open = false;
        set_retriable(repeats, failure, false);
    }
}

void repeats_free(struct repeats *repeats)
{
    map_free(&repeats->failures, free);
    *repeats = (struct repeats){0};
}
