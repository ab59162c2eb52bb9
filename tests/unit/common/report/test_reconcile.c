/* Tests how an attempt's console output is combined with its reports. */
#include "common/report/reconcile.h"
#include "tests/unit/report_helpers.h"

#define PYTEST "=== test session starts ===\n"
#define CASE_A "<testcase classname='m' name='a'/>"
#define CASE_B "<testcase classname='m' name='b'><failure message='xml'/></testcase>"

static void check_reconciled(const char *xml, const char *log, const char *expected)
{
    struct report written = report_of(xml), printed = report_of(log);
    reconcile(&written.results, written.complete, &printed);
    check_and_free(results_described(&written.results), expected);
    report_free(&written);
    report_free(&printed);
}

TEST(complete_reports_are_unchanged_if_they_show_every_failure)
{
    static const char *const logs[] = {
        PYTEST "m.py .F. [100%]\n=== 1 failed, 2 passed in 0.1s ===\n",
        PYTEST "other/root/m.py::b FAILED\n=== 1 failed in 0.1s ===\n",
        "Test project /b\n1/1 Test #1: m.b ..***Failed 0.1 sec\n0% tests passed, 1 tests failed "
        "out of 1\n",
        "Test project /b\n1/1 Test #1: all ..***Failed 0.1 sec\n0% tests passed, 1 tests failed "
        "out of 1\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(logs); i++)
        check_reconciled(CASE_A CASE_B, logs[i], "m::a=passed; m::b=failed(xml)");
}

TEST(a_failure_or_a_crash_that_only_the_console_shows_is_added)
{
    check_reconciled(CASE_A,
                     "[==========] Running 1 test.\n[----------] 1 test from Fix\n"
                     "t.cc:1: Failure\nno context\n[----------] 1 test from Fix (0 ms total)\n"
                     "[==========] 1 test ran.\n",
                     "m::a=passed; Fix::(suite)=failed(t.cc:1\nno context)");
    check_reconciled(CASE_A,
                     PYTEST "m.py::a PASSED\n=== 1 passed in 0.1s ===\n" PYTEST "n.py::a Killed\n",
                     "m::a=passed; n::a=crashed(Killed)");
    check_reconciled(CASE_A, PYTEST "m.py::a FAILED\n=== 1 failed in 0.1s ===\n", "m::a=failed");
    check_reconciled(CASE_B, "Test project /b\n1/1 Test #1: all ..***Timeout 9.0 sec\n",
                     "m::b=failed(xml); all=failed(Timeout)");
}

TEST(the_console_completes_a_missing_or_truncated_report)
{
    static const char named[] = PYTEST "m.py::a PASSED\nm.py::b PASSED\nm.py::c FAILED\n";
    check_reconciled("", named, "m::a=passed; m::b=passed; m::c=failed");
    check_reconciled(CASE_A "<testcase classname='m' name='b'>", named,
                     "m::a=passed; m::b=passed; m::c=failed");
    check_reconciled("<testsuite>" CASE_A CASE_B, PYTEST "m.py .F. [100%]\n",
                     "m::a=passed; m::b=failed(xml); m::unnamed test 3=passed");
}

TEST(the_console_names_a_test_that_the_report_left_open)
{
    check_reconciled("<testsuite name='pytest'>" CASE_A "<testcase time='0'/></testsuite>",
                     PYTEST "m.py::a PASSED\nm.py::b\n", "m::a=passed; m::b=crashed");
}

TEST(the_console_shows_the_reruns_that_the_report_leaves_out)
{
    static const char *const logs[] = {
        PYTEST "m.py::a PASSED\nm.py::f RERUN\nm.py::f PASSED\n=== 2 passed, 1 rerun in 0.1s ===\n",
        PYTEST "collected 2 items\nm.py .R. [100%]\n=== 2 passed, 1 rerun in 0.1s ===\n",
        ".R   [100%]R [100%]. [100%]\n2 passed, 2 rerun in 0.1s\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(logs); i++)
        check_reconciled(CASE_A "<testcase classname='m' name='f'/>", logs[i],
                         "m::a=passed; m::f=flaky");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(complete_reports_are_unchanged_if_they_show_every_failure),
        cmocka_unit_test(a_failure_or_a_crash_that_only_the_console_shows_is_added),
        cmocka_unit_test(the_console_completes_a_missing_or_truncated_report),
        cmocka_unit_test(the_console_names_a_test_that_the_report_left_open),
        cmocka_unit_test(the_console_shows_the_reruns_that_the_report_leaves_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
