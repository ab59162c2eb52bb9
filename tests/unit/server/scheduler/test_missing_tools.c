/* A job that fails because its host lacks a command is tried on another host. */
#include "tests/unit/sim.h"

static void lack_command(int64_t job, int64_t duration)
{
    sim_finish(job,
               (struct outcome){.ending = ENDING_EXITED, .exit_status = 127, .duration = duration});
}

static void join_hosts(int count)
{
    for (int i = 0; i < count; i++) {
        char name[] = {(char)('a' + i), '\0'};
        sim_join(name, "g0: {}");
    }
}

TEST(the_host_takes_no_more_shards_of_the_suite)
{
    join_hosts(2);
    sim_submit("shards: 3");
    sim_expect("2 on a/g0; 3 on b/g0");
    lack_command(2, 0);
    sim_expect("2 lost");
    sim_pass(3);
    sim_pass(2);
    sim_pass(4);
    sim_expect("3 passed; 2 on b/g0; 2 passed; 4 on b/g0; 4 passed; run 1 passed");
}

TEST(the_host_still_takes_other_runs)
{
    join_hosts(2);
    sim_submit("shards: 2");
    lack_command(2, 0);
    sim_submit("");
    sim_expect("2 on a/g0; 3 on b/g0; 2 lost; 5 on a/g0");
}

TEST(a_command_that_is_missing_everywhere_fails_the_job)
{
    join_hosts(2);
    sim_submit("shards: 3");
    lack_command(2, 0);
    lack_command(3, 0);
    lack_command(2, 0);
    lack_command(4, 0);
    sim_expect("2 on a/g0; 3 on b/g0; 2 lost; 3 failed; 2 on b/g0; 4 on a/g0; 2 failed; 4 failed; "
               "run 1 failed");
}

TEST(a_job_does_not_leave_its_kind_of_device)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_join("b", "g0: {model: B}");
    sim_submit("");
    lack_command(2, 0);
    sim_expect("2 on a/g0; 3 on b/g0; 2 failed");
}

TEST(a_job_returns_when_the_other_host_goes_offline)
{
    join_hosts(2);
    sim_submit("shards: 2");
    lack_command(2, 0);
    sim_disconnect("b");
    lack_command(2, 0);
    sim_expect("2 on a/g0; 3 on b/g0; 2 lost; 2 on a/g0; 2 failed");
}

static int count_hosts_tried(int64_t duration)
{
    int tried = 0;
    join_hosts(20);
    sim_submit("");
    for (; scheduler_run(sim_scheduler(), 1); tried++)
        lack_command(2, duration);
    return tried;
}

TEST(a_quick_failure_is_tried_on_ten_hosts)
{
    assert_int_equal(count_hosts_tried(SECOND), 10);
}

TEST(a_slow_failure_is_tried_as_often_as_retries_allow)
{
    assert_int_equal(count_hosts_tried(HOUR), 3);
}

TEST(another_exit_status_fails_the_job_where_it_is)
{
    join_hosts(2);
    sim_submit("");
    sim_finish(2, (struct outcome){.ending = ENDING_EXITED, .exit_status = 1});
    sim_expect("2 on a/g0; 2 failed; run 1 failed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_host_takes_no_more_shards_of_the_suite, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(the_host_still_takes_other_runs, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_command_that_is_missing_everywhere_fails_the_job,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_job_does_not_leave_its_kind_of_device, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_job_returns_when_the_other_host_goes_offline, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_quick_failure_is_tried_on_ten_hosts, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_slow_failure_is_tried_as_often_as_retries_allow, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(another_exit_status_fails_the_job_where_it_is, sim_open,
                                        sim_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
