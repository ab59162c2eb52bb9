#include "common/report/console/empty_run.h"

#include "common/report/report.h"
#include "common/report/text/scan.h"

#define NO_CATCH2_CASES "<OverallResultsCases successes=\"0\" failures=\"0\" expectedFailures=\"0\""
#define NODE_MARK "\xe2\x84\xb9" /* U+2139, the information sign */

/* The first row that matches the start of a line applies. A row without a format means that tests
 * ran, which matters when one command starts many test programs. */
static const struct summary {
    const char *pattern;
    const char *format;
    int status;
} SUMMARIES[] = {
    {"No test configuration file found!", FORMAT_CTEST},
    {"No tests were found!!!", FORMAT_CTEST, 8},

    {"No tests ran$", "console-catch2", 2},
    {"No tests ran.$", "console-catch2"},
    {"test cases: %d | %d skipped$", "console-catch2", 4},
    {"test cases: 0 |", "console-doctest"}, /* "[doctest] " was removed as a prefix */
    {"test cases: %d |"},
    {"All tests passed (%d assertion"},
    {"Passed %d test case"},
    {"Passed %w %d test case"},
    {"Failed %d test case"},
    {"Failed %w %d test case"},

    /* The XML reporters. Early releases of Catch2 2 have no totals of test cases. */
    {"<OverallResult success=\"%w\"/>"},
    {"<OverallResult success=\"%w\" durationInSeconds"},
    {"</Catch>$", "console-catch2", 2},
    {NO_CATCH2_CASES "/>", "console-catch2", 2},
    {NO_CATCH2_CASES " skips=\"0\"", "console-catch2", 2},
    {NO_CATCH2_CASES " skips=", "console-catch2", 4},
    {"<OverallResultsCases "},
    {"<OverallResultsTestCases successes=\"0\" failures=\"0\"", "console-doctest"},
    {"<OverallResultsTestCases "},

    /* Node's spec reporter. Skipped and to-do tests count as neither passed nor failed. */
    {NODE_MARK " pass 0$", "console-node"},
    {NODE_MARK " pass %d$"},
    {NODE_MARK " fail 0$", "console-node"},
    {NODE_MARK " fail %d$"},
    {NODE_MARK " cancelled 0$", "console-node"},
    {NODE_MARK " cancelled %d$"},

    {"test result: ok. 0 passed; 0 failed; %d ignored; 0 measured", "console-cargo"},
    {"test result: %w %d passed;"},
    {"Summary [%*] 0 tests run:", "console-cargo", 4},
    {"Summary [%*] %d test"},

    {"? %*[no test files]$", "console-go"},
    {"ok %*[no tests to run]$", "console-go"},
    {"ok %*\t%fs"},
    {"ok %*\t(cached)"},

    {"No tests defined.$", "console-meson"},
    {"No suitable tests defined.$", "console-meson"},
    {"Ok: %d$"},

    {"Result: NOTESTS$", "console-prove"},
    {"Result: PASS$"},

    {"0 passing (%d", "console-mocha"},
    {"%d passing (%d"},
};

void empty_run_add_line(struct empty_run *seen, const char *line)
{
    for (size_t i = 0; !seen->some_ran && i < ARRAY_SIZE(SUMMARIES); i++) {
        const struct summary *summary = &SUMMARIES[i];
        if (scan(line, summary->pattern)) {
            *seen = (struct empty_run){summary->format, summary->status, !summary->format};
            return;
        }
    }
}
