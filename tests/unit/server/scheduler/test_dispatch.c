/* Which job gets which device, and when. */
#include "tests/unit/sim.h"

TEST(a_device_runs_one_job_at_a_time)
{
    sim_join("a", "g0: {}");
    sim_expect_state(1, "idle");
    sim_submit("");
    sim_submit("where: model=a, each: device");
    sim_expect("2 on a/g0");
    sim_expect_state(1, "busy");
    sim_expect_reason(4, "Its device, A on a, is busy.");
    sim_pass(2);
    sim_expect("2 passed; run 1 passed; 4 on a/g0");
}

TEST(devices_of_one_kind_take_turns)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_join("b", "g0: {}");
    for (int64_t job = 2; job <= 8; job += 2) {
        sim_submit("");
        sim_pass(job);
    }
    sim_expect("2 on a/g0; 2 passed; run 1 passed; 4 on a/g1; 4 passed; run 3 passed; "
               "6 on b/g0; 6 passed; run 5 passed; 8 on a/g0; 8 passed; run 7 passed");
}

#define CARD_LIMIT 60
#define TASK_LIMIT 6

/* Runs the file again and again on identical cards, which must share each of its jobs evenly. */
static void expect_even_shares(int cards, const char *file)
{
    enum { SHARE = 10 };
    int shares[TASK_LIMIT][CARD_LIMIT] = {0};
    struct buffer devices = {0};
    for (int i = 0; i < cards; i++)
        buffer_printf(&devices, "%sg%d: {}", i ? ", " : "", i);
    sim_join("a", devices.data);
    buffer_free(&devices);

    int64_t tasks = 0;
    for (int round = 0; round < SHARE * cards; round++) {
        int64_t first = sim_scheduler()->last_id + 2;
        assert_null(sim_submit_file(file));
        tasks = sim_scheduler()->last_id - first + 1;
        for (int64_t task = 0; task < tasks; task++) {
            shares[task][scheduler_job(sim_scheduler(), first + task)->device_id - 1]++;
            sim_pass(first + task);
        }
    }
    for (int64_t task = 0; task < tasks; task++) {
        for (int card = 0; card < cards; card++)
            assert_in_range(shares[task][card], SHARE - 2, SHARE + 2);
    }
}

TEST(every_card_gets_its_share_of_every_suite_and_shard)
{
    static const int fleets[] = {2, 3, 4, 6, 8, 16, CARD_LIMIT};
    static const char *const files[] = {
        "suites: {unit: {run: x}, slow: {run: x}}",
        "suites: {unit: {run: x, shards: 2}}",
        "suites: {unit: {run: x, shards: 2}, slow: {run: x}}",
        "suites: {unit: {run: x, shards: 2}, slow: {run: x, shards: 4}}",
    };
    static const int jobs[] = {2, 2, 3, TASK_LIMIT};
    for (size_t i = 0; i < ARRAY_SIZE(fleets); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(files) && jobs[j] <= fleets[i]; j++) {
            sim_open(NULL);
            expect_even_shares(fleets[i], files[j]);
            sim_close(NULL);
        }
    }
}

TEST(projects_that_alternate_do_not_each_keep_to_one_card)
{
    sim_join("a", "g0: {}, g1: {}");
    for (int64_t job = 2; job <= 8; job += 2) {
        sim_submit_for(job % 4 ? "left" : "right", "");
        sim_pass(job);
    }
    sim_expect("2 on a/g0; 2 passed; run 1 passed; 4 on a/g1; 4 passed; run 3 passed; "
               "6 on a/g1; 6 passed; run 5 passed; 8 on a/g0; 8 passed; run 7 passed");
}

TEST(a_host_runs_as_many_jobs_as_it_has_slots)
{
    sim_join("a", "h: {type: host, slots: 2}");
    sim_submit("where: type=host, shards: 3");
    sim_expect("2 on a/h; 3 on a/h");
    sim_pass(3);
    sim_expect("3 passed; 4 on a/h");
}

TEST(a_host_without_slots_gets_no_job_until_it_has_one)
{
    sim_join("a", "h: {type: host, slots: 0}");
    sim_submit("where: type=host");
    sim_expect("");
    sim_join("a", "h: {type: host}");
    sim_expect("2 on a/h");
}

TEST(a_serial_host_runs_one_device_job_beside_its_host_jobs)
{
    sim_join_serial("a", "h: {type: host}, g0: {}, g1: {model: B}");
    sim_submit("where: model=a");
    sim_submit("where: model=b");
    sim_submit("where: type=host");
    sim_expect("2 on a/g0; 6 on a/h");
    sim_expect_reason(4, "Its device, B on a, is waiting for its host.");
    sim_pass(2);
    sim_expect("2 passed; run 1 passed; 4 on a/g1");
}

TEST(a_serial_host_keeps_the_order_across_its_devices)
{
    sim_join_serial("a", "g0: {}, g1: {model: B}, g2: {model: C}");
    sim_submit("where: model=a");
    sim_submit("where: model=b, priority: 5");
    sim_submit("where: model=c");
    sim_submit("where: model=a");
    sim_pass(2);
    sim_expect("2 on a/g0; 2 passed; run 1 passed; 4 on a/g1");
    sim_pass(4);
    sim_expect("4 passed; run 3 passed; 6 on a/g2");
}

TEST(priority_goes_before_age_across_selectors)
{
    sim_join("a", "g0: {}");
    sim_submit("");
    sim_submit("priority: -1");
    sim_submit("where: model=a");
    sim_submit("");
    sim_submit("where: driver=1, priority: 1");
    sim_expect("2 on a/g0");
    sim_pass(2);
    sim_pass(10);
    sim_pass(6);
    sim_pass(8);
    sim_expect("2 passed; run 1 passed; 10 on a/g0; 10 passed; run 9 passed; 6 on a/g0; "
               "6 passed; run 5 passed; 8 on a/g0; 8 passed; run 7 passed; 4 on a/g0");
}

TEST(priority_holds_when_several_devices_come_free_at_once)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_disconnect("a");
    sim_submit("where: id=1, priority: 9");
    sim_submit("priority: 5");
    sim_submit("where: id=2");
    sim_poll("a");
    sim_expect("2 on a/g0; 4 on a/g1");
}

TEST(the_project_that_holds_fewest_devices_goes_before_priority)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_submit_for("big", "shards: 4, priority: 9");
    sim_submit_for("small", "shards: 2");
    sim_expect("2 on a/g0; 3 on a/g1");
    sim_pass(2);
    sim_expect("2 passed; 7 on a/g0");
    sim_pass(3);
    sim_expect("3 passed; 4 on a/g1");
}

TEST(projects_share_devices_that_come_free_at_once)
{
    sim_submit_for("first", "shards: 4");
    sim_submit_for("second", "shards: 4");
    sim_join("a", "g0: {}, g1: {}, g2: {}, g3: {}");
    assert_int_equal(scheduler_run(sim_scheduler(), 1)->project->devices_in_use, 2);
    assert_int_equal(scheduler_run(sim_scheduler(), 3)->project->devices_in_use, 2);
}

TEST(a_job_that_cannot_run_holds_up_no_other)
{
    sim_join("a", "g0: {}, g1: {model: B}");
    sim_submit("where: model=a, shards: 2, priority: 9");
    sim_submit("where: model=b");
    sim_expect("2 on a/g0; 5 on a/g1");
}

TEST(a_job_expires_when_its_wait_is_over)
{
    sim_submit("wait: 2h");
    sim_wait(2 * HOUR - 1);
    sim_expect("");
    sim_wait(1);
    sim_expect("2 expired; run 1 expired");
    sim_expect_reason(2, "Gave up after waiting 2h. No agent has joined the farm yet.");
    assert_true(scheduler_next_deadline(sim_scheduler()) == INT64_MAX);
}

TEST(expanding_does_not_restart_the_wait)
{
    sim_submit("wait: 30s, shards: 2");
    sim_wait(20 * SECOND);
    sim_join("a", "g0: {}");
    sim_wait(10 * SECOND);
    sim_expect("2 on a/g0; 3 expired");
}

TEST(a_wait_of_zero_takes_a_free_device_or_none)
{
    sim_join("a", "g0: {}");
    sim_submit("wait: 0, shards: 2");
    sim_wait(0);
    sim_pass(2);
    sim_expect("2 on a/g0; 3 expired; 2 passed; run 1 expired");
}

TEST(an_optional_job_may_expire_but_not_fail)
{
    sim_join("a", "g0: {}");
    sim_submit("wait: 1s, shards: 2, optional: true");
    sim_wait(SECOND);
    sim_pass(2);
    sim_expect("2 on a/g0; 3 expired; 2 passed; run 1 passed");
    sim_submit("optional: true");
    sim_finish(5, (struct outcome){.exit_status = 1});
    sim_expect("5 on a/g0; 5 failed; run 4 failed");
}

TEST(a_run_takes_the_verdict_of_highest_precedence)
{
    static const struct {
        struct outcome outcome;
        enum verdict verdict;
    } rising[] = {
        {{ENDING_EXITED}, VERDICT_PASSED},
        {{ENDING_INFRA_ERROR}, VERDICT_INFRA},
        {{ENDING_EXITED, .report = REPORT_COMPLETE}, VERDICT_EMPTY},
        {{ENDING_TIMED_OUT}, VERDICT_TIMEOUT},
        {{ENDING_EXITED, 1}, VERDICT_FAILED},
        {{ENDING_KILLED}, VERDICT_CRASHED},
    };
    sim_join("a", "g0: {}, g1: {}");
    for (size_t i = 0; i < ARRAY_SIZE(rising); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(rising); j++) {
            struct results results = {0};
            sim_host("a")->infra_errors = 0; /* otherwise the circuit breaker puts it on hold */
            sim_submit("shards: 2, retries: 0");
            struct job *last = scheduler_job(sim_scheduler(), sim_scheduler()->last_id);
            sim_finish(last->id - 1, rising[i].outcome);
            scheduler_finish(sim_scheduler(), last->attempt, &rising[j].outcome, &results,
                             sim_now());
            assert_int_equal(last->run->verdict, rising[i > j ? i : j].verdict);
            scheduler_clear_effects(sim_scheduler());
            results_free(&results);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_device_runs_one_job_at_a_time, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(devices_of_one_kind_take_turns, sim_open, sim_close),
        cmocka_unit_test(every_card_gets_its_share_of_every_suite_and_shard),
        cmocka_unit_test_setup_teardown(projects_that_alternate_do_not_each_keep_to_one_card,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_host_runs_as_many_jobs_as_it_has_slots, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_host_without_slots_gets_no_job_until_it_has_one, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_serial_host_runs_one_device_job_beside_its_host_jobs,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_serial_host_keeps_the_order_across_its_devices, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(priority_goes_before_age_across_selectors, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(priority_holds_when_several_devices_come_free_at_once,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(the_project_that_holds_fewest_devices_goes_before_priority,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(projects_share_devices_that_come_free_at_once, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_job_that_cannot_run_holds_up_no_other, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_job_expires_when_its_wait_is_over, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(expanding_does_not_restart_the_wait, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_wait_of_zero_takes_a_free_device_or_none, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(an_optional_job_may_expire_but_not_fail, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_run_takes_the_verdict_of_highest_precedence, sim_open,
                                        sim_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
