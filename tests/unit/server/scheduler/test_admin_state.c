/* Tests devices that are out of service: health, admin states, the circuit breaker and history. */
#include "tests/unit/sim.h"

static const struct outcome INFRA_ERROR = {ENDING_INFRA_ERROR, .note = "the disk is full"};
static const struct outcome RED = {ENDING_EXITED, .exit_status = 1};
static const struct outcome FAILED_ON_A_FAULTY_GPU = {
    ENDING_EXITED, .exit_status = 1,
    .device = {.fault = "Its health check failed.", .unfit = true}};

TEST(a_failure_on_a_quarantined_gpu_is_tried_on_its_neighbour_and_stores_no_result)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_submit("");
    sim_expect("2 on a/g0");
    assert_int_equal(sim_finish(2, FAILED_ON_A_FAULTY_GPU), 0);
    sim_expect("2 lost; 2 on a/g1");
    sim_submit("");
    sim_expect(""); /* although no poll has yet said why g0 is out */
    sim_poll_health("a", "g0: {state: sick, reason: Its health check failed.}");
    sim_expect_state(1, "quarantined");
    sim_expect_reason(4, "None of its 2 devices is free: 1 busy, 1 quarantined.");
    sim_poll_health("a", "g0: {state: fit}");
    sim_expect("4 on a/g0");
    sim_expect_history("1 added; 2 added; 1 fenced (Its health check failed.); 1 recovered");
}

TEST(a_device_that_awaits_its_health_check_is_busy_and_counts_when_a_run_expands)
{
    sim_join("a", "g0: {}");
    sim_poll_health("a", "g0: {state: checking}");
    sim_submit("each: device");
    sim_expect_state(1, "busy");
    sim_expect("");
    sim_poll("a");
    sim_expect("2 on a/g0");
}

TEST(a_device_stays_quarantined_while_a_restarted_agent_checks_it)
{
    sim_join("a", "g0: {}");
    sim_poll_health("a", "g0: {state: sick, reason: Why.}");
    sim_poll_health("a", "g0: {state: checking}");
    sim_expect_state(1, "quarantined");
    sim_poll_health("a", "g0: {state: sick, reason: Why.}");
    sim_expect_history("1 added; 1 fenced (Why.)");
}

TEST(a_declined_attempt_costs_no_retry)
{
    sim_join("a", "g0: {}");
    sim_submit("retries: 0");
    sim_finish(2, (struct outcome){ENDING_DECLINED, .note = "It is full."});
    sim_poll_health("a", "g0: {state: held, reason: It is full.}");
    sim_expect("2 on a/g0; 2 lost");
    sim_expect_reason(2, "Its device, A on a, is held. It is full.");
    sim_poll("a");
    sim_expect("2 on a/g0");
}

TEST(the_self_test_does_not_wait_for_a_quarantined_device)
{
    sim_join("a", "g0: {}");
    sim_poll_health("a", "g0: {state: sick, reason: Why.}");
    assert_null(sim_submit_file("{project: p, suites: {s: {builtin: selftest}}}"));
    sim_wait(0);
    sim_expect("2 infra; run 1 infra");
    sim_expect_reason(2, "Its device, A on a, is quarantined. Why.");
}

TEST(after_an_infra_error_a_job_waits_for_another_host_while_one_works)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_join("b", "g0: {}");
    sim_submit("where: host=b");
    sim_submit("");
    sim_finish(4, INFRA_ERROR);
    sim_expect("2 on b/g0; 4 on a/g0; 4 lost");
    sim_submit("");
    sim_expect("6 on a/g1"); /* other jobs may still use that host */
    sim_set_admin_state("b", 0, ADMIN_DRAIN);
    sim_expect("4 on a/g0");
}

TEST(a_host_that_fails_job_after_job_is_on_hold_for_longer_each_time)
{
    sim_join("a", "g0: {}");
    for (int i = 0; i < 6; i++)
        sim_submit("retries: 0");
    for (int job = 2; job <= 6; job += 2)
        sim_finish(job, INFRA_ERROR);
    sim_expect_state(1, "held");
    sim_expect_reason(
        8, "Its device, A on a, is held. Several jobs in a row had an infrastructure error on this "
           "host. Infrastructure error: the disk is full.");
    sim_wait(30 * SECOND);
    sim_poll("a");
    sim_finish(8, INFRA_ERROR);
    sim_wait(59 * SECOND);
    sim_poll("a");
    sim_expect_state(1, "held");
    sim_wait(SECOND);
    sim_poll("a");
    sim_finish(10, RED);
    sim_finish(12, INFRA_ERROR);
    sim_expect_state(1, "idle");
}

TEST(neither_failed_tests_nor_one_jobs_errors_trip_the_breaker)
{
    sim_join("a", "g0: {}");
    sim_submit("retries: 5");
    for (int i = 0; i < 6; i++)
        sim_finish(2, INFRA_ERROR);
    for (int job = 4; job < 40; job += 2) {
        sim_submit("");
        sim_finish(job, RED);
    }
    sim_expect_state(1, "idle");
}

TEST(a_git_servers_outage_does_not_trip_the_breaker)
{
    sim_join("a", "g0: {}");
    for (int job = 2; job < 12; job += 2) {
        sim_submit("retries: 0");
        sim_finish(job, (struct outcome){ENDING_INFRA_ERROR, .remote_fault = true});
    }
    sim_expect_state(1, "idle");
}

TEST(a_drain_lets_the_running_job_finish)
{
    sim_join("a", "g0: {}");
    sim_submit("");
    sim_submit("");
    sim_set_admin_state("a", 1, ADMIN_DRAIN);
    sim_pass(2);
    sim_expect("2 on a/g0; 2 passed; run 1 passed");
    sim_expect_state(1, "draining");
    sim_set_admin_state("a", 1, ADMIN_NONE);
    sim_expect(""); /* until its agent has checked it */
    sim_poll("a");
    sim_expect("4 on a/g0");
}

TEST(a_quarantine_moves_the_running_job_at_no_cost)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_submit("retries: 0");
    sim_set_admin_state("a", 1, ADMIN_QUARANTINE);
    sim_expect("2 on a/g0; 2 lost; 2 on a/g1");
    sim_expect_state(1, "quarantined");
}

TEST(a_hold_ends_by_itself)
{
    sim_join("a", "g0: {}");
    sim_set_admin_state("a", 1, ADMIN_HOLD);
    sim_wait(HOUR - 1);
    sim_poll("a");
    sim_expect_state(1, "held");
    sim_wait(1);
    sim_poll("a");
    sim_expect_state(1, "idle");
    sim_expect_history("1 added; 1 held; 1 resumed (The hold ran out.)");
    /* the end of a hold does not clear the device's faults */
    assert_int_equal(scheduler_device(sim_scheduler(), 1)->resume_count, 0);
}

TEST(a_hold_does_not_replace_a_stronger_admin_state)
{
    sim_join("a", "g0: {}");
    for (enum admin_kind kind = ADMIN_DRAIN; kind <= ADMIN_RETIRE; kind++) {
        for (int64_t device = 0; device <= 1; device++) {
            sim_set_admin_state("a", device, kind);
            check_contains(sim_set_admin_state("a", device, ADMIN_HOLD), "resume it first");
        }
        assert_int_equal(sim_host("a")->admin.kind, kind);
        assert_int_equal(scheduler_device(sim_scheduler(), 1)->admin.kind, kind);
    }
}

TEST(a_retired_device_is_neither_counted_nor_waited_for)
{
    sim_join("a", "g0: {}, g1: {model: B}");
    sim_join("a", "g0: {}");
    sim_submit("");
    sim_pass(2);
    sim_set_admin_state("a", 2, ADMIN_RETIRE);
    sim_wait(0);
    sim_expect("2 on a/g0; 2 passed; 3 expired; run 1 expired");
    sim_submit("");
    sim_pass(5);
    sim_expect("5 on a/g0; 5 passed; run 4 passed");
    sim_expect_state(2, "retired");
}

TEST(a_hosts_admin_state_covers_later_devices_and_leaves_their_own_alone)
{
    sim_join("a", "g0: {}");
    sim_set_admin_state("a", 1, ADMIN_QUARANTINE);
    sim_set_admin_state("a", 0, ADMIN_DRAIN);
    sim_join("a", "g0: {}, g1: {}");
    sim_expect_state(2, "draining");
    assert_string_equal(sim_set_admin_state("a", 2, ADMIN_NONE),
                        "the whole host a is drained; resume the host");
    sim_set_admin_state("a", 0, ADMIN_NONE);
    sim_poll("a");
    sim_expect_state(1, "quarantined");
    sim_expect_state(2, "idle");
}

TEST(history_has_driver_changes_and_absences)
{
    sim_join("a", "g0: {}");
    sim_join("a", "g0: {driver: 2}");
    sim_join("a", "");
    sim_join("a", "g0: {driver: 2, rack: 7}");
    sim_expect_history("1 added; 1 driver (driver: 1 to 2); 1 missing; 1 found; "
                       "1 changed (rack: none to 7)");
}

TEST(an_attempt_that_has_not_started_is_granted_again_after_a_driver_change)
{
    sim_join("a", "g0: {}");
    sim_submit("retries: 0");
    sim_join("a", "g0: {driver: 2}");
    sim_expect("2 on a/g0; 2 lost; 2 on a/g0");
    assert_int_equal(scheduler_job(sim_scheduler(), 2)->attempt->device_revision, 2);
}

TEST(an_alias_carries_a_device_over_but_not_to_another_card)
{
    sim_join("a", "slot1: {}, slot2: {uuid: B}");
    sim_join("a", "A: {uuid: A, aliases: [slot1]}, C: {uuid: C, aliases: [slot2]}");
    sim_expect_history("1 added; 2 added; 1 changed (uuid: none to A); 3 added; 2 missing");
    sim_join("a", "slot1: {}, C: {uuid: C, aliases: [slot2]}");
    sim_expect_history("1 changed (uuid: A to none)");
}

TEST(an_alias_that_fits_two_devices_claims_neither)
{
    sim_join("a", "x: {aliases: [same]}, y: {aliases: [same]}");
    sim_join("a", "z: {aliases: [same]}");
    sim_expect_history("1 added; 2 added; 3 added; 1 missing; 2 missing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            a_failure_on_a_quarantined_gpu_is_tried_on_its_neighbour_and_stores_no_result, sim_open,
            sim_close),
        cmocka_unit_test_setup_teardown(
            a_device_that_awaits_its_health_check_is_busy_and_counts_when_a_run_expands, sim_open,
            sim_close),
        cmocka_unit_test_setup_teardown(
            a_device_stays_quarantined_while_a_restarted_agent_checks_it, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_declined_attempt_costs_no_retry, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(the_self_test_does_not_wait_for_a_quarantined_device,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(
            after_an_infra_error_a_job_waits_for_another_host_while_one_works, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(
            a_host_that_fails_job_after_job_is_on_hold_for_longer_each_time, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(neither_failed_tests_nor_one_jobs_errors_trip_the_breaker,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_git_servers_outage_does_not_trip_the_breaker, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_drain_lets_the_running_job_finish, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_quarantine_moves_the_running_job_at_no_cost, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_hold_ends_by_itself, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_hold_does_not_replace_a_stronger_admin_state, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_retired_device_is_neither_counted_nor_waited_for,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(
            a_hosts_admin_state_covers_later_devices_and_leaves_their_own_alone, sim_open,
            sim_close),
        cmocka_unit_test_setup_teardown(history_has_driver_changes_and_absences, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(
            an_attempt_that_has_not_started_is_granted_again_after_a_driver_change, sim_open,
            sim_close),
        cmocka_unit_test_setup_teardown(an_alias_carries_a_device_over_but_not_to_another_card,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(an_alias_that_fits_two_devices_claims_neither, sim_open,
                                        sim_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
