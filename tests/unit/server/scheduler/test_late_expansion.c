/* Suites that are submitted before any device matches them. */
#include "tests/unit/sim.h"

static void join_with_many(const char *host, int count)
{
    struct buffer devices = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&devices, "g%d: {}, ", i);
    sim_join(host, buffer_text(&devices));
    buffer_free(&devices);
}

static size_t job_count(void)
{
    return scheduler_run(sim_scheduler(), 1)->jobs.count;
}

TEST(a_suite_past_the_limit_is_blocked_and_not_cut_short)
{
    sim_submit("each: device, shards: 1000");
    join_with_many("a", 110);
    sim_expect("2 blocked; run 1 blocked");
    sim_expect_reason(2, "The suite cannot run on the devices that appeared: the run would make "
                         "more than 100000 jobs; use fewer shards or a narrower selector.");
}

TEST(the_limit_holds_for_all_suites_together)
{
    assert_null(sim_submit_file("suites: {a: &s {run: make, each: device, shards: 1000},"
                                " b: *s, c: *s}"));
    join_with_many("a", 60);
    assert_int_equal(job_count(), 60002);
    assert_int_equal(scheduler_job(sim_scheduler(), 3)->verdict, VERDICT_BLOCKED);
    assert_int_equal(scheduler_job(sim_scheduler(), 4)->verdict, VERDICT_BLOCKED);
}

TEST(the_limit_covers_the_builds_that_a_suite_needs)
{
    assert_null(sim_submit_file("suites: {build: {run: make, each: device, shards: 1000,"
                                " artifacts: out}, unit: {run: make, needs: build, each: one}}"));
    join_with_many("a", 101);
    sim_expect("2 blocked; run 1 blocked");
}

TEST(a_misspelt_each_is_blocked)
{
    sim_submit("each: devcie");
    sim_join("a", "g0: {}, g1: {}");
    sim_expect("2 blocked; run 1 blocked");
}

TEST(hosts_that_connect_one_after_another_all_get_jobs)
{
    sim_submit("");
    sim_join("a", "g0: {}");
    sim_join("b", "g0: {model: B}");
    sim_join("c", "g0: {}, g1: {model: C}");
    sim_expect("2 on a/g0; 3 on b/g0; 4 on c/g1");
    sim_pass(2);
    sim_pass(3);
    sim_expect("2 passed; 3 passed");
    sim_pass(4);
    sim_expect("4 passed; run 1 passed");
}

TEST(a_later_platform_gets_its_own_build)
{
    assert_null(sim_submit_file("suites: {build: {run: make, where: type=host, each: platform,"
                                " artifacts: out}, unit: {run: make, needs: build}}"));
    sim_join("a", "h: {type: host}, g0: {}");
    sim_join("b", "h: {type: host, platform: linux-s390x}, g0: {platform: linux-s390x}");
    sim_expect("3 on a/h; 4 on b/h");
    sim_pass(4);
    sim_expect("4 passed; 5 on b/g0");
}

TEST(later_groups_past_the_limit_keep_the_run_from_passing)
{
    sim_submit("each: device, shards: 1000");
    join_with_many("a", 1);
    sim_expect("2 on a/g0");
    join_with_many("b", 100);
    assert_int_equal(scheduler_job(sim_scheduler(), 1002)->verdict, VERDICT_BLOCKED);
    join_with_many("c", 1);
    assert_int_equal(job_count(), 1001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_suite_past_the_limit_is_blocked_and_not_cut_short,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(the_limit_holds_for_all_suites_together, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(the_limit_covers_the_builds_that_a_suite_needs, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_misspelt_each_is_blocked, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(hosts_that_connect_one_after_another_all_get_jobs, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_later_platform_gets_its_own_build, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(later_groups_past_the_limit_keep_the_run_from_passing,
                                        sim_open, sim_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
