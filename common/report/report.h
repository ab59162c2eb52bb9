/* The results that were read from one test report or console log. report_reader.h produces them. */
#pragma once

#include "common/protocol/result.h"

/* The values of report.format that code outside their readers tests for. */
#define FORMAT_JUNIT "junit"
#define FORMAT_PYTEST "console-pytest"
#define FORMAT_UNITTEST "console-unittest"
#define FORMAT_CTEST "console-ctest"

struct report {
    /* "junit", "tap", "console-pytest", "console-unittest", "console-gtest" or "console-ctest";
     * or one of those in no_tests.c. NULL if no runner is recognised. Of several in one log, the
     * one that ran the most tests. */
    const char *format;
    bool complete;         /* it has a format, and every run in it came to its proper end */
    char *note;            /* why a recognised report is not complete: "it is cut short" */
    bool process_per_test; /* each test ran in a process of its own, as under CTest */
    struct results results;
    int64_t unrun;            /* at least so many tests never had their turn */
    int no_tests_status;      /* with which its runner exits if no test ran; else 0 */
    int64_t failure_elements; /* in JUnit XML, where one test may have several */

    /* What only a console tells. */
    bool may_have_stopped; /* a runner that does not say so was told to stop at a failure */
    char *skip_reason;     /* why GoogleTest's global environment skipped every test, or NULL */
    bool tests_announced;  /* each run that stopped short had said how many tests it has */
    int make_status;       /* of the step whose failure make reported; else 0 */
    size_t runner_lines;   /* how many lines the log has up to a runner's last */
};

void report_free(struct report *report);
