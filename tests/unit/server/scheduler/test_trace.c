/* Tests the trace of scheduling decisions that --log-level debug prints. */
#include "tests/unit/sim.h"

static struct buffer lines;

static void add_line(const char *format, ...) PRINTF_LIKE(1);
static void add_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = mem_vprintf(format, arguments);
    va_end(arguments);
    buffer_printf(&lines, "%s\n", line);
    free(line);
}

static int open_traced(void **state)
{
    sim_open(state);
    sim_scheduler()->trace = add_line;
    return 0;
}

static int close_traced(void **state)
{
    buffer_free(&lines);
    return sim_close(state);
}

static void expect_line(const char *part)
{
    check_contains(buffer_text(&lines), part);
}

TEST(a_start_names_the_device_and_the_job_that_was_passed_over)
{
    sim_join("a", "g0: {}");
    sim_submit("");
    expect_line("job 2 starts on device 1 on a: it is first in line");
    sim_submit("priority: 1");
    sim_submit("where: model=a");
    sim_pass(2);
    expect_line("job 2 ends as passed: The command exited with status 0.");
    expect_line("job 4 goes before job 6 on device 1: it has a higher priority");
}

TEST(a_requeue_names_its_cause_and_the_device_that_is_avoided)
{
    sim_join("a", "g0: {}");
    sim_join("b", "g0: {}");
    sim_submit("");
    sim_finish(2, (struct outcome){ENDING_INFRA_ERROR, .note = "no space"});
    expect_line("job 2 is queued again, with 1 of 2 retries used: Infrastructure error: no space.");
    expect_line("job 2 passes over device 1 on a: the host had an infrastructure error");
    expect_line("job 2 starts on device 2 on b");
}

TEST(reruns_blocked_jobs_and_expiries_have_reasons)
{
    sim_join("a", "g0: {}");
    assert_null(sim_submit_file("{suites: {build: {run: make, reruns: 1}, unit: {run: make, needs: "
                                "build}, other: {run: make, where: model=b, wait: 1s}}}"));
    sim_finish(2, (struct outcome){ENDING_EXITED, .exit_status = 1});
    expect_line("job 2 gets rerun 1 of 1 on the same device: The command exited with status 1.");
    sim_finish(2, (struct outcome){ENDING_EXITED, .exit_status = 1});
    expect_line("ends as blocked: It needs 'build', whose job 2 did not pass: failed.");
    sim_wait(SECOND);
    expect_line("ends as expired: Gave up after waiting 1s. No device has ever met model=b");
}

TEST(the_arguments_are_not_evaluated_while_tracing_is_off)
{
    int evaluations = 0;
    sim_scheduler()->trace = NULL;
    TRACE(sim_scheduler(), "%d", ++evaluations);
    assert_int_equal(evaluations, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_start_names_the_device_and_the_job_that_was_passed_over,
                                        open_traced, close_traced),
        cmocka_unit_test_setup_teardown(a_requeue_names_its_cause_and_the_device_that_is_avoided,
                                        open_traced, close_traced),
        cmocka_unit_test_setup_teardown(reruns_blocked_jobs_and_expiries_have_reasons, open_traced,
                                        close_traced),
        cmocka_unit_test_setup_teardown(the_arguments_are_not_evaluated_while_tracing_is_off,
                                        open_traced, close_traced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
