/*
 * Decides whether the cases of one JUnit report that share a name are one test. They are separate
 * tests unless the report shows a retry or a teardown error, so that one test's pass never excuses
 * another's failure.
 */
#pragma once

#include "common/protocol/result.h"

/* The cases whose name an earlier case has, until their suite's totals are known. */
struct junit_duplicates {
    struct vec originals;
    struct vec duplicates; /* in step with firsts */
};

/* What a suite declares, and what it was found to hold. */
struct junit_totals {
    int64_t tests, failures;
    size_t first_test, first_duplicate; /* its first places in the results and in laters */
    int64_t failing_cases;
};

/* Adds a copy of a case. is_retry says that the case calls itself a later attempt. */
void junit_duplicates_add(struct junit_duplicates *cases, struct results *results,
                          const struct test_result *result, bool is_retry);
/* At the end of a suite: joins its repeated cases if its totals count each name once. */
void junit_duplicates_resolve(struct junit_duplicates *cases, struct results *results,
                              const struct junit_totals *totals);
void junit_duplicates_free(struct junit_duplicates *cases);
