/* Tests the console and TAP readers: names, messages, order, crashes and mixed logs. */
#include "tests/unit/report_helpers.h"

#define PYTEST "=== test session starts ===\n"
#define GTEST "[==========] Running 2 tests from 1 test suite.\n"
#define GTEST_END "[==========] 2 tests from 1 test suite ran. (1 ms total)\n"
#define RULE "----------------------------------------------------------------------\n"
#define ASSERTION "python: k.cu:12: launch: Assertion `i < n' failed."

TEST(a_build_log_has_no_tests)
{
    static const char *const logs[] = {
        "ok\n",
        "1..5\n",
        ".....\n",
        ".....",
        "1..5\nchecking\nok\n.....\nOK\n",
        "checking for gcc... ok\nUnpacking libfoo (1.2.3) ...\nfetch (origin.main) ... ok\n",
        "ok  \texample.org/pkg\t0.01s\nok 200\n",
        "[  OK  ] Started foo.service - Foo.\n[FAILED] Failed to start bar.service.\n",
        "[100%] Built target x\n=== ERRORS ===\n0 errors, 0 warnings in 1.20s\n",
        "...\nSegmentation fault\n",
        "......\na\nb\nc\nd\ncc1plus: internal compiler error: Segmentation fault\n",
        "./configure\n../src/a.c:1: error: x\nAborted\n",
        "Start 1: download\ncollected 3 items of garbage\n",
        "Test project /b\n  Test #1: a\n\nTotal Tests: 1\n",
        "=== test session starts ===\ncollected 1 item\n=== 1 test collected in 0.01s ===\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(logs); i++)
        check_read(logs[i], "no runner");
}

TEST(pytest_marks_get_their_names_from_what_follows)
{
    check_read(PYTEST "collected 4 items\nt/a.py .F.Es [100%]\n"
                      "=== ERRORS ===\n___ ERROR at teardown of test_c ___\nE   leak\n"
                      "=== FAILURES ===\n___ K.test_b[1.5] ___\n>   f()\nE   NaN\nE    x: [nan]\n"
                      "=== short test summary info ===\nSKIPPED [1] t/a.py:9: no GPU\n"
                      "FAILED t/a.py::K::test_b[1.5] - N...\n"
                      "=== 1 failed, 2 passed, 1 skipped, 1 error in 0.01s ===\n",
               "t.a::unnamed test 1=passed; t.a.K::test_b[1.5]=failed(NaN\nx: [nan]); "
               "t.a::test_c=failed(leak); t.a::unnamed test 4=skipped(no GPU)");
}

TEST(pytest_verdicts_are_found_among_output)
{
    check_read(PYTEST
               "a.py::test_a CUDA_ERROR\nResult: FAILED\ndonePASSED\na.py::test_b RERUN\n"
               "a.py::test_b PASSED [0.01s] [ 50%]\na.py::test_c[x] FAILED] SKIPPED (no (GPU))\n"
               "=== 2 passed, 1 skipped, 1 rerun in 61.00s (0:01:01) ===\n",
               "a::test_a=passed; a::test_b=flaky; a::test_c[x] FAILED]=skipped(no (GPU))");
}

TEST(lines_that_mail_has_wrapped_are_read)
{
    check_read("> ======= test session starts\n> ======\n> a.py::test_a\n> PASSED\n> [100%]\n"
               "> ======= 1 passed in\n> 0.01s ======\n",
               "a::test_a=passed");
    check_read(GTEST "[ RUN ]\nA.B\n[ OK ]\nA.B (0 ms)\n" GTEST_END, "A::B=passed");
    check_read("Test project /b\nStart 1: a\n1/1 Test #1: a ......\n***Timeout 9.00 sec\n"
               "0% tests passed, 1 tests failed out of 1\n",
               "a=failed(Timeout)");
}

TEST(a_ctest_verdict_may_touch_its_time)
{
    check_read("Test project /b\n1/1 Test #1: a ..***Exception1 sec\n"
               "0% tests passed, 1 tests failed out of 1\n",
               "a=failed(Exception1 sec)");
}

TEST(a_header_reveals_an_unknown_prefix)
{
    check_read("Job 9 >> " GTEST "Job 10 >> [ RUN ] A.B\nJob 10 >> why\nJob 11 >> [ FAILED ] A.B\n"
               "Job 12 >> " GTEST_END,
               "A::B=failed(why)");
}

TEST(a_crash_names_the_running_test_and_keeps_its_output)
{
    check_read(PYTEST "a.py::test_a PASSED\na.py::test_b starting\n" ASSERTION "\nAborted\n",
               "a::test_a=passed; a::test_b=crashed(" ASSERTION
               ")! pytest stopped in the middle of a::test_b");
    check_read(PYTEST "t/test_a.py FFatal Python error: Aborted\n\n"
                      "  File \"/s/t/test_a.py\", line 3 in test_b\n",
               "t.test_a::unnamed test 1=failed; t.test_a::test_b=crashed(Fatal Python error: "
               "Aborted)! pytest stopped in the middle of t.test_a::test_b");
    check_read(PYTEST "a.py::test_a\na.py::test_b\n[gw1] [ 50%] PASSED a.py::test_b\n",
               "a::test_a=crashed; a::test_b=passed! pytest stopped in the middle of a::test_a");
    check_read(
        "Test project /b\n Start 1: a\n Start 2: b\n1: lost\n1/2 Test #2: b .. Passed 0.1 sec\n",
        "a=crashed(lost); b=passed! CTest stopped in the middle of a");
    check_read("TAP version 13\n# Subtest: s\n    ok 1 - a\n    # Subtest: b\n",
               "s::a=passed; s::b=crashed! its TAP stopped in the middle of b");
}

TEST(a_crash_between_tests_fails_no_test)
{
    check_read(GTEST "[ RUN ] A.B\n[ OK ] A.B (0 ms)\nSegmentation fault\n",
               "A::B=passed! GoogleTest stopped before its summary");
    check_read(PYTEST "collected 1 item\na.py . [100%]\nSegmentation fault\n",
               "a::unnamed test 1=passed! pytest stopped before its summary");
}

TEST(bare_dots_before_a_crash_give_one_crashed_test_among_many_files)
{
    struct report report =
        report_of("Running test_nn ...\n..\n" RULE "Ran 2 tests in 0.1s\n\nOK\n"
                  "Running test_cuda ...\n...s....\n....." ASSERTION "\ntest_cuda failed!\n"
                  "Running test_ops ...\n...\n" RULE "Ran 3 tests in 0.1s\n\nOK\n");
    struct counts counts = results_count(&report.results);
    const struct test_result *crash = report.results.tests.items[15];
    assert_string_equal(report.format, "console-unittest");
    assert_true(counts.passed == 17 && counts.skipped == 1 && counts.crashed == 1);
    assert_string_equal(crash->name, "test_cuda::unnamed test 16");
    assert_string_equal(crash->message, ASSERTION);
    assert_true(crash->unnamed && !report.complete);
    report_free(&report);
}

#define TWO_DOTS "unnamed test 1=passed; unnamed test 2=passed; unnamed test 3=crashed! "
#define IN_PYTEST TWO_DOTS "pytest stopped in the middle of a test"

TEST(a_log_that_ends_in_dots_is_cut_short_if_a_runner_was_started)
{
    static const char *const commands[] = {
        "pytest -q",
        "/bin/sh -e -c pip install pytest\nA=1 .venv/bin/pytest -q 2>&1 | tee log",
        "make && timeout 60 pytest-3 -q # twice",
        "uv run pytest",
        "python3 -mpytest",
    };
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        check_output_read(commands[i], "Building\n..", IN_PYTEST);
    check_output_read("python -m unittest", "..",
                      TWO_DOTS "unittest stopped in the middle of a test");
    check_output_read("pytest -q; echo done", "..done\n",
                      "unnamed test 1=passed; unnamed test 2=passed; unnamed test 3=crashed(done)! "
                      "pytest stopped in the middle of a test");
    check_output_read("make test", "python3 -m pytest -q\n..", IN_PYTEST);
    check_read("+ pytest -q\n..", IN_PYTEST);
}

TEST(dots_after_a_complete_run_count_only_if_another_was_started)
{
#define LOG "a.py::test_a PASSED\n=== 1 passed in 0.01s ===\n.."
    const char *both = "a::test_a=passed; unnamed test 2=passed; unnamed test 3=passed; "
                       "unnamed test 4=crashed! pytest stopped in the middle of a test";
    check_output_read("pytest -v; ./upload", LOG, "a::test_a=passed");
    check_output_read("pytest -v; pytest -q", LOG, both);
    check_output_read("for f in *; do pytest $f; done", LOG, both);
#undef LOG
}

TEST(unrelated_dots_are_not_tests_even_if_a_runner_is_named)
{
    static const char *const commands[] = {
        "pip install pytest", "env A=1 pip install -U pytest", "make # pytest", "echo pytest",
        "pytest --version",   "make; pytest -q >log",          "make unittest",
    };
    static const char *const logs[] = {
        "...failed updating 3 targets...\n",
        ".venv/bin/python: No module named pytest\n",
        "..... 50%\n",
        ".....\na\nb\nc\nd\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        check_output_read(commands[i], "....", "no runner");
    for (size_t i = 0; i < ARRAY_SIZE(logs); i++)
        check_output_read("make && pytest -q", logs[i], "no runner");
    check_read("+ pytest -q\nnot found\n....", "no runner");
    check_output_read("pytest -v", ".....\n" PYTEST "a.py::test_a PASSED\n== 1 passed in 0.1s ==\n",
                      "a::test_a=passed");
}

TEST(only_ctest_gives_each_test_a_process)
{
#define CTEST                                                                                      \
    "Test project /b\n1/1 Test #1: a .. Passed 0.1 sec\n"                                          \
    "100% tests passed, 0 tests failed out of 1\n"
#define XML(attributes) "<testsuite><testcase name='a' " attributes "/></testsuite>\n"
    static const struct {
        const char *text;
        bool process_per_test;
    } cases[] = {
        {CTEST, true},
        {CTEST "1 passed in 0.01s\n", false},
        {XML("classname='a' status='run'"), true},
        {"Done.\n" XML("status=\"fail\" classname='a'"), true},
        {XML("classname='a' status='run' result='completed'"), false},
        {XML("classname='A' status='fail'"), false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct report report = report_of(cases[i].text);
        assert_non_null(report.format);
        assert_int_equal(report.process_per_test, cases[i].process_per_test);
        report_free(&report);
    }
#undef XML
#undef CTEST
}

TEST(a_child_process_that_crashes_among_dots_does_not_end_the_run)
{
    check_read("....Segmentation fault\n.\n" RULE "Ran 5 tests in 0.1s\n\nOK\n",
               "unnamed test 1=passed; unnamed test 2=passed; unnamed test 3=passed; "
               "unnamed test 4=passed; unnamed test 5=passed");
}

TEST(old_unittest_leaves_a_test_with_failed_subtests_open)
{
    check_read("test_a (m.T) ... test_b (m.T) ... ok\n\nFAIL: test_a (m.T) (i=1)\n" RULE
               "Traceback (most recent call last):\n  File \"m.py\"\nAssertionError: 1\n\n" RULE
               "Ran 2 tests in 0.1s\n\nFAILED (failures=1)\n",
               "m.T::test_a=failed(AssertionError: 1); m.T::test_b=passed");
}

TEST(a_run_within_a_test_is_its_output_and_a_run_after_a_crash_counts)
{
#define INNER GTEST "[ RUN ] In.A\n[ FAILED ] In.A (0 ms)\n" GTEST_END
    check_read("test_a (m.T) ... " INNER "ok\n" RULE "Ran 1 test in 0.1s\n\nOK\n",
               "m.T::test_a=passed");
    check_read("test_a (m.T) ... " INNER,
               "m.T::test_a=crashed; In::A=failed! unittest stopped in the middle of m.T::test_a");
    check_read(GTEST "[ RUN ] Out.A\n" INNER "[ OK ] Out.A (1 ms)\n" GTEST_END, "Out::A=passed");
    check_read("test_a (m.T) ... \ntest_in (c.T) ... ok\n" RULE "Ran 1 test in 0.1s\n\nOK\nFAIL\n",
               "m.T::test_a=failed! unittest stopped before its summary");
#undef INNER
}

TEST(processes_may_mix_their_lines)
{
    check_read(
        GTEST GTEST
        "[ RUN ] A.B\n[ RUN ] A.B\n[ FAILED ] A.B (0 ms)\n[ OK ] A.B (0 ms)\n" GTEST_END GTEST_END,
        "A::B=failed");
}

TEST(cmocka_reads_like_googletest)
{
    check_read("[==========] Running 2 test(s).\n[ RUN      ] opens\n[       OK ] opens\n"
               "[ RUN      ] maps\n[  ERROR   ] --- 4 != 8\n[  FAILED  ] maps\n"
               "[==========] 2 test(s) run.\n[  PASSED  ] 1 test(s).\n"
               "[  FAILED  ] 1 test(s), listed below:\n[  FAILED  ] maps\n",
               "opens=passed; maps=failed([  ERROR   ] --- 4 != 8)");
}

TEST(loose_forms_of_tap_are_accepted)
{
    check_read("1..3\nok\nnot ok same\nok same\n",
               "unnamed test 1=passed; same=failed; same (2)=passed");
    check_read("1..2\nnot ok 1 - a\n  ---\n  message: 'why'\nok 2 - b\n",
               "a=failed(why); b=passed");
    check_read("ok 1 - s {\n    ok 1 - a\n    1..1\n}\n1..1\n", "s::a=passed");
    check_read("t/a.t ..\n1..1\nok 1 - a\nok\nt/b.t ..\nok 1 - b\n1..1\nok\nResult: PASS\n",
               "a=passed; b=passed");
    check_read("# Subtest: s\n    ok 1 - a\n    1..1\nnot ok 1 - s\n1..1\n",
               "s::a=passed; s=failed");
}

TEST(tap_that_misses_its_plan_is_incomplete)
{
    check_read("1..3\nok 1 - a\n", "a=passed! its TAP plan is for 3 tests, and 1 ran");
    check_read("1..1\nok 1 - a\nok 2 - b\n",
               "a=passed; b=passed! its TAP plan is for 1 tests, and 2 ran");
    check_read("ok 1 - a\nok 2 - b\n", "a=passed; b=passed! its TAP ends without a plan");
}

TEST(a_count_above_the_limit_is_refused)
{
    check_read("99999999999 passed in 0.01s\n",
               "refused: it passes the limit of 2000000 tests; split the suite into shards");
}

TEST(tests_that_never_started_are_counted)
{
#define STOPS "!!! stopping after 1 failures !!!\n=== 1 failed in 0.01s ===\n"
    static const struct {
        const char *text;
        int64_t unrun;
        bool announced;
    } cases[] = {
        {PYTEST "collected 3 items\na.py::test_a Fatal Python error: Aborted\n", 2, true},
        {PYTEST "collected 9 items / 2 deselected / 7 selected\na.py F\n" STOPS, 6, true},
        {PYTEST "2 workers [5 items]\nF\n" STOPS, 4, true},
        {PYTEST "collected 1 item\na.py F\n" STOPS, 0, true},
        {PYTEST "collected 9 items\na.py . [100%]\n=== 1 passed in 0.01s ===\n", 0, true},
        {PYTEST "collected 0 items / 1 error\n=== short test summary info ===\nERROR a.py\n"
                "!!! Interrupted: 1 error during collection !!!\n=== 1 error in 0.01s ===\n",
         1, true},
        {"F\n=== short test summary info ===\nFAILED a.py::test_a\n"
         "!!! stopping after 1 failures !!!\n1 failed in 0.01s\n",
         1, true},
        {GTEST "[ RUN ] A.B\n", 1, true},
        {"[ RUN ] A.B\n", 0, false},
        {"1..5\nok 1 a\nnot ok 2 b\nBail out!\n", 3, true},
        {"ok 1 - a\nBail out!\n", 1, false},
        {"Test project /b\n1/4 Test #1: a ..***Failed 0.1 sec\n"
         "0% tests passed, 1 tests failed out of 1\n",
         3, true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct report report = report_of(cases[i].text);
        if (report.unrun != cases[i].unrun || report.tests_announced != cases[i].announced)
            fail_msg("%d unrun, announced %d: %s", (int)report.unrun, report.tests_announced,
                     cases[i].text);
        report_free(&report);
    }
#undef STOPS
}

TEST(a_later_pass_makes_a_failure_flaky_only_in_a_retry)
{
#define A(verdict) "[ RUN ] S.A\n[ " verdict " ] S.A (0 ms)\n"
#define B "[ RUN ] S.B\n[ OK ] S.B (0 ms)\n"
#define RUN(tests) GTEST tests GTEST_END
#define CTEST(verdict, failed)                                                                     \
    "Test project /b\n1/1 Test #1: a .. " verdict " 0.1 sec\n"                                     \
    "0% tests passed, " failed " tests failed out of 1\n"
    check_read(RUN(A("FAILED") B) RUN(A("OK")), "S::A=flaky; S::B=passed");
    check_read(RUN(A("FAILED") B) RUN(A("FAILED")) RUN(A("OK")), "S::A=flaky; S::B=passed");
    check_read(RUN(A("FAILED") B) RUN(A("OK") B), "S::A=failed; S::B=passed; S::A (2)=passed");
    check_read(RUN(B) RUN(A("FAILED")) RUN(A("OK")), "S::B=passed; S::A=failed; S::A (2)=passed");
    check_read(RUN(A("FAILED") B) RUN(A("FAILED") B) RUN(A("OK")),
               "S::A=failed; S::B=passed; S::A (2)=passed");
    check_read(RUN(A("FAILED")) "Repeating all tests (iteration 2) . . .\n" RUN(A("OK")),
               "S::A=flaky");
    check_read(PYTEST "a.py::test_a FAILED\n=== 1 failed in 0.01s ===\n" PYTEST
                      "run-last-failure: rerun previous 1 failure\n"
                      "a.py::test_a PASSED\n=== 1 passed in 0.01s ===\n",
               "a::test_a=flaky");
    const char *twice = CTEST("***Failed", "1") CTEST("Passed", "0");
    check_output_read("ctest || ctest --rerun-failed", twice, "a=flaky(Failed)");
    check_output_read("ctest; B=cpu ctest", twice, "a=failed(Failed); a (2)=passed");
#undef CTEST
#undef RUN
#undef B
#undef A
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_build_log_has_no_tests),
        cmocka_unit_test(pytest_marks_get_their_names_from_what_follows),
        cmocka_unit_test(pytest_verdicts_are_found_among_output),
        cmocka_unit_test(lines_that_mail_has_wrapped_are_read),
        cmocka_unit_test(a_ctest_verdict_may_touch_its_time),
        cmocka_unit_test(a_header_reveals_an_unknown_prefix),
        cmocka_unit_test(a_crash_names_the_running_test_and_keeps_its_output),
        cmocka_unit_test(a_crash_between_tests_fails_no_test),
        cmocka_unit_test(bare_dots_before_a_crash_give_one_crashed_test_among_many_files),
        cmocka_unit_test(a_log_that_ends_in_dots_is_cut_short_if_a_runner_was_started),
        cmocka_unit_test(dots_after_a_complete_run_count_only_if_another_was_started),
        cmocka_unit_test(unrelated_dots_are_not_tests_even_if_a_runner_is_named),
        cmocka_unit_test(only_ctest_gives_each_test_a_process),
        cmocka_unit_test(a_child_process_that_crashes_among_dots_does_not_end_the_run),
        cmocka_unit_test(old_unittest_leaves_a_test_with_failed_subtests_open),
        cmocka_unit_test(a_run_within_a_test_is_its_output_and_a_run_after_a_crash_counts),
        cmocka_unit_test(processes_may_mix_their_lines),
        cmocka_unit_test(cmocka_reads_like_googletest),
        cmocka_unit_test(loose_forms_of_tap_are_accepted),
        cmocka_unit_test(tap_that_misses_its_plan_is_incomplete),
        cmocka_unit_test(a_count_above_the_limit_is_refused),
        cmocka_unit_test(tests_that_never_started_are_counted),
        cmocka_unit_test(a_later_pass_makes_a_failure_flaky_only_in_a_retry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
