/*
 * Decides whether the cases of one JUnit report that share a name are one test. They are separate
 * tests unless the report shows a retry or a teardown error, so that one test's pass never hides
 * another's failure.
 */
#pragma once

#include "common/protocol/result.h"

/* Holds the cases that repeat an earlier name until their suite's totals are known. */
struct junit_duplicates {
    struct vec originals;
    struct vec duplicates; /* duplicates[i] has the name of originals[i] */
};

/* The totals that a suite declares, and what it really contained. */
struct junit_totals {
    int64_t tests, failures;
    size_t first_test, first_duplicate; /* its first indexes in the results and in `duplicates` */
    int64_t failing_cases;
};

/* Adds a copy of a case to the results. is_retry means that its attributes mark a later attempt. */
void junit_duplicates_add(struct junit_duplicates *cases, struct results *results,
                          const struct test_result *result, bool is_retry);
/* Merges the duplicates if the totals count each name once. Call it at the end of each suite. */
void junit_duplicates_resolve(struct junit_duplicates *cases, struct results *results,
                              const struct junit_totals *totals);
void junit_duplicates_free(struct junit_duplicates *cases);
