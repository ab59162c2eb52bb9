/* Test results. Between programs they travel as JSON, one result a line. */
#pragma once

#include <stdio.h>

#include "common/util/json.h"
#include "common/util/map.h"

#ifndef RESULT_LIMIT /* the fuzzers lower it */
#define RESULT_LIMIT 2000000
#endif
#define RESULT_NAME_LIMIT 2048
#define RESULT_MESSAGE_LIMIT 1024
#define RESULT_DETAIL_LIMIT 8192
/* Once an attempt's messages and details come to this, later tests keep a short message alone. */
#define RESULT_TEXT_BUDGET ((size_t)64 << 20)
#define RESULT_SHORT_MESSAGE_LIMIT 160

/* The numbers are stored in the database: add to them, never change them. */
enum test_status {
    TEST_PASSED = 0,
    TEST_FAILED = 1,
    TEST_CRASHED = 2, /* started, and got no verdict */
    TEST_SKIPPED = 3,
    TEST_FLAKY = 4, /* failed, then passed */
};
extern const char *const TEST_STATUS_NAMES[];

bool test_status_is_failing(enum test_status status);

/* A flaky test counts under passed as well. */
struct counts {
    int64_t passed;
    int64_t failed;
    int64_t crashed;
    int64_t skipped;
    int64_t flaky;
};

void counts_add(struct counts *sum, const struct counts *more);
json_t *counts_to_json(const struct counts *counts);
struct counts counts_from_json(const json_t *json);
/* passed / (passed + failed + crashed). False if no test gave a verdict. */
bool counts_pass_rate(const struct counts *counts, double *rate);

/* As bits. They are stored in the database: add to them, never change them. */
enum test_mark {
    MARK_UNNAMED = 1 << 0,    /* in the database, for test_result.unnamed */
    MARK_EXPECTED = 1 << 1,   /* it failed, as the suite's `expect` says it may */
    MARK_STALE = 1 << 2,      /* it passed, although `expect` says that it fails */
    MARK_COLLATERAL = 1 << 3, /* it failed after another test had ruined the device's context */
    MARK_NO_DEVICE = 1 << 4,  /* it was skipped for lack of a device */
    MARK_WHOLE_JOB = 1 << 5,  /* it is the job itself; its detail is from the log, and its message
                                 is the job's reason, which triage did not see */
    MARK_UNCOUNTED = 1 << 6,  /* the job itself, beside tests that do not explain why it is red */
    MARK_CRASH = 1 << 7,      /* it failed, and its runner says that its process died */
};

/* What the server makes of a result. Only MARK_WHOLE_JOB and MARK_CRASH come from the agent. */
struct test_notes {
    unsigned marks;
    int kind;          /* enum triage_kind, for a test that failed or was flaky */
    int64_t signature; /* likewise */
    int64_t cause;     /* of collateral: the signature of the fault before it */
    double drift;      /* the largest absolute difference from what was expected; 0 if unknown */
};

struct test_result {
    char *name;
    enum test_status status;
    int64_t microseconds; /* -1 if unknown */
    char *message;        /* why it failed or was skipped; may be NULL */
    char *detail;         /* the trace or output; may be NULL */
    bool unnamed; /* the log gave it no name, so its own means nothing in any other attempt */
    struct test_notes notes;
    int64_t process; /* a number that it shares with the tests of its report file or runner's run */
};

/* Whether it fails its job: it failed or crashed, and was not expected to. */
bool test_result_counts_against(const struct test_result *result);
/* Whether its process died in it, with or without a verdict from its runner. */
bool test_result_is_crash(const struct test_result *result);
/*
 * Only '*' and '?' are special in a pattern, since names are full of brackets. It may leave out the
 * start of the name, up to any "::". It may separate the parts as a runner does: "Vec.Zero" matches
 * "Vec::Zero", and "t/a.py::K::b" matches "t.a.K::b".
 */
bool test_name_matches(const char *pattern, const char *name);

json_t *test_result_to_json(const struct test_result *result);
bool test_result_write(const struct test_result *result, FILE *out);
/* Replaces both with copies within the limits, and keeps count of their bytes in *spent. */
void test_result_set_text(struct test_result *result, const char *message, const char *detail,
                          size_t *spent);
/* A copy within the limit: of a longer text, its start and its end around a line "[...]". */
char *result_text_shortened(const char *text, size_t limit) NEVER_NULL;

/* The tests of one attempt, each once, in the order of first sight. A zeroed struct is empty. */
struct results {
    struct vec tests; /* of struct test_result */
    struct map by_name;
    struct map namesakes; /* a name -> how many distinct tests have asked for it */
    size_t text_bytes;
    int64_t processes; /* the first process number that no test has */
    /* The job itself, with what its log says of a failure; or NULL. Its line has "whole": true. */
    struct test_result *whole;
};

/*
 * Adds a copy, cut to the limits above. A repeated name is the same test run again: failed and then
 * passed is flaky, and otherwise a verdict replaces the one before and a skip replaces nothing.
 * An unnamed test repeats none.
 */
void results_add(struct results *results, const struct test_result *result);
/* Adds a test that is no repeat. If its name is taken, it gets " (2)" or the next number free. */
void results_add_distinct(struct results *results, const struct test_result *result);
/* Removes and frees those tests, which must be in the order in which the results have them. */
void results_remove(struct results *results, const struct vec *tests);
/* Replaces results->whole with a copy, or with nothing for NULL. */
void results_set_whole(struct results *results, const struct test_result *result);
struct counts results_count(const struct results *results);
/* The first test that started and got no verdict, or NULL. */
const char *results_in_flight(const struct results *results);
/* Adds every line up to the end of the input. */
bool results_read(struct results *results, FILE *in, struct error *error);
void results_free(struct results *results);
