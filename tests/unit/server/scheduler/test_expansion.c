/* Which jobs a suite makes, and what they say while they wait. */
#include "tests/unit/sim.h"

TEST(each_kind_makes_a_job_for_each_model_driver_and_platform)
{
    sim_join("a", "g0: {}, g1: {}, g2: {model: B}, g3: {driver: 2}, g4: {platform: linux-s390x}");
    sim_submit("");
    sim_expect("2 on a/g0; 3 on a/g2; 4 on a/g3; 5 on a/g4");
}

TEST(each_device_makes_a_job_for_every_device)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_join("b", "g0: {}");
    sim_submit("each: device");
    sim_expect("2 on a/g0; 3 on a/g1; 4 on b/g0");
}

TEST(each_one_makes_one_job)
{
    sim_join("a", "g0: {}, g1: {model: B}");
    sim_submit("each: one");
    sim_pass(2);
    sim_expect("2 on a/g0; 2 passed; run 1 passed");
}

TEST(each_attribute_keeps_the_devices_that_lack_it)
{
    sim_join("a", "g0: {rack: x}, g1: {rack: x, model: B}, g2: {rack: y}, g3: {}");
    sim_submit("each: Rack");
    sim_expect("2 on a/g0; 3 on a/g2; 4 on a/g3");
}

TEST(each_list_attribute_makes_a_job_for_each_value_in_a_fixed_order)
{
    static const char *const apis[] = {"cuda", "hip", "metal", "opencl"};
    sim_join("a", "g0: {api: [opencl, metal, cuda, hip]}");
    sim_submit("each: api");
    sim_expect("2 on a/g0");
    for (size_t i = 0; i < ARRAY_SIZE(apis); i++)
        assert_string_equal(scheduler_job(sim_scheduler(), 2 + (int64_t)i)->group_key, apis[i]);
}

TEST(a_misspelt_each_is_refused)
{
    sim_join("a", "g0: {}");
    check_contains(sim_submit_file("suites: {unit: {run: make, each: devcie}}"),
                   "suite 'unit': no matching device has an attribute 'devcie'");
    assert_int_equal(sim_scheduler()->last_id, 0);
}

TEST(shards_multiply_the_groups)
{
    sim_join("a", "g0: {}, g1: {}, g2: {model: B}");
    sim_submit("shards: 2");
    sim_expect("2 on a/g0; 3 on a/g1; 4 on a/g2");
    for (int64_t job = 2; job <= 5; job++)
        assert_int_equal(scheduler_job(sim_scheduler(), job)->shard, job % 2);
    sim_pass(2);
    sim_pass(4);
    sim_expect("2 passed; 4 passed; 5 on a/g2");
}

TEST(a_run_of_too_many_jobs_is_refused)
{
    struct buffer devices = {0};
    for (int i = 0; i < 101; i++)
        buffer_printf(&devices, "g%d: {}, ", i);
    sim_join("a", buffer_text(&devices));
    check_contains(sim_submit_file("suites: {unit: {run: make, each: device, shards: 1000}}"),
                   "more than 100000 jobs");
    buffer_free(&devices);
}

TEST(the_default_selector_prefers_hardware)
{
    sim_join("a", "h: {type: host}, c: {type: cpu, model: C}, e: {type: emulated, model: E}");
    sim_submit("");
    sim_expect("2 on a/c; 3 on a/e");
    sim_pass(2);
    sim_join("b", "g: {}, x: {type: accelerator, model: X}");
    sim_submit("");
    sim_expect("2 passed; 5 on b/g; 6 on b/x");
}

TEST(offline_hardware_still_counts_when_a_run_expands)
{
    sim_join("a", "c: {type: cpu, model: C}");
    sim_join("b", "g: {}");
    sim_disconnect("b");
    sim_submit("");
    sim_expect("");
    sim_expect_reason(2, "Its device, A on b, is offline.");
    sim_poll("b");
    sim_expect("2 on b/g");
}

TEST(a_run_expands_once)
{
    sim_join("a", "g0: {}");
    sim_submit("each: device");
    sim_join("b", "g0: {}");
    sim_pass(2);
    sim_expect("2 on a/g0; 2 passed; run 1 passed");
}

TEST(a_waiting_job_expands_when_a_match_appears)
{
    sim_submit("where: model=b, each: device, shards: 2");
    sim_join("a", "g0: {}");
    sim_expect("");
    assert_int_equal(scheduler_run(sim_scheduler(), 1)->jobs.count, 1);
    sim_join("b", "g0: {model: B}, g1: {model: B}");
    sim_expect("2 on b/g0; 4 on b/g1");
    assert_int_equal(scheduler_run(sim_scheduler(), 1)->jobs.count, 4);
}

TEST(a_waiting_job_takes_the_default_selector_of_the_farm_that_appears)
{
    sim_submit("");
    sim_join("a", "c: {type: cpu, model: C}, g: {}");
    sim_pass(2);
    sim_expect("2 on a/g; 2 passed; run 1 passed");
}

TEST(a_waiting_job_follows_a_driver_change)
{
    sim_join("a", "g0: {}");
    sim_disconnect("a");
    sim_submit("");
    sim_join("a", "g0: {driver: 2}");
    sim_expect("2 on a/g0");
    assert_string_equal(scheduler_job(sim_scheduler(), 2)->group_key, "A, 2, linux-x86");
    assert_int_equal(scheduler_job(sim_scheduler(), 2)->attempt->device_revision, 2);
}

TEST(a_waiting_job_stays_with_a_driver_that_some_device_still_has)
{
    sim_join("a", "g0: {}");
    sim_join("b", "g0: {}");
    sim_disconnect("a");
    sim_disconnect("b");
    sim_submit("");
    sim_join("a", "g0: {driver: 2}");
    sim_expect("");
    sim_poll("b");
    sim_expect("2 on b/g0");
}

TEST(a_retry_follows_a_driver_change_that_ended_its_attempt)
{
    sim_join("a", "g0: {}");
    sim_submit("");
    sim_poll_holding("a", 2, PHASE_RUNNING);
    sim_join("a", "g0: {driver: 2}");
    sim_expect("2 on a/g0; 2 lost; 2 on a/g0");
}

TEST(a_job_does_not_follow_a_device_out_of_its_selector)
{
    sim_join("a", "g0: {}");
    sim_disconnect("a");
    sim_submit("where: driver<2");
    sim_join("a", "g0: {driver: 2}");
    sim_expect("");
    sim_expect_reason(2, "No device of its kind (A, 1, linux-x86) matches driver<2 any more.");
}

TEST(a_missing_device_keeps_its_id_and_its_jobs)
{
    sim_join("a", "g0: {}, g1: {}");
    sim_join("a", "g1: {}");
    sim_expect_state(1, "missing");
    sim_submit("each: device");
    sim_expect("3 on a/g1");
    sim_expect_reason(2, "Its device, A on a, is missing. Its host's drivers no longer list it.");
    sim_join("a", "g1: {}, g0: {}");
    sim_expect("2 on a/g0");
    assert_int_equal(sim_scheduler()->devices.count, 2);
}

TEST(the_reason_keeps_up_with_the_fleet)
{
    sim_submit("where: 'memory>=16G,vendor=amd'");
    sim_expect_reason(2, "No agent has joined the farm yet.");
    sim_join("a", "h: {type: host, memory: 64G}");
    sim_expect_reason(2, "No device has ever met memory>=16g,vendor=amd; the farm has no compute "
                         "device, and a host takes jobs only with type=host and a slot.");
    sim_join("b", "g0: {memory: 15.5G}, g1: {memory: 8G}");
    sim_expect_reason(2, "No device has ever met memory>=16g; the largest has 15.5 GiB.");
    sim_join("c", "g0: {memory: 24G}");
    sim_expect_reason(2, "No device has ever met vendor=amd; none has the attribute vendor.");
    sim_join("d", "g0: {vendor: nvidia}, g1: {vendor: intel}, g2: {vendor: intel}");
    sim_expect_reason(2, "No device has ever met vendor=amd; the farm has nvidia, intel.");
    sim_join("e", "g0: {vendor: amd, memory: 8G}");
    sim_expect_reason(2, "No one device meets all of memory>=16g,vendor=amd, although each term is "
                         "met by some.");
}

TEST(the_reason_counts_what_the_devices_are_doing)
{
    sim_join("a", "g0: {}, g1: {}, g2: {}");
    sim_join("a", "g0: {}, g1: {}");
    sim_join("b", "g0: {}");
    sim_disconnect("b");
    sim_submit("shards: 3");
    sim_expect_reason(4, "None of its 4 devices is free: 2 busy, 1 offline, 1 missing.");
}

TEST(unused_selections_are_dropped_and_those_with_jobs_are_kept)
{
    sim_join("a", "g0: {memory: 1G}");
    sim_submit("where: model=b");
    for (int64_t run = 3; run < 203; run += 2) {
        char *settings = mem_printf("where: memory>%d", (int)run);
        sim_submit(settings);
        sim_pass(run + 1);
        char *trace = mem_printf("%d on a/g0; %d passed; run %d passed", (int)run + 1, (int)run + 1,
                                 (int)run);
        sim_expect(trace);
        free(trace);
        free(settings);
    }
    assert_int_equal(sim_scheduler()->selections.count, 64 + 1);
    assert_int_equal(scheduler_device(sim_scheduler(), 1)->memberships.count, 64);
    sim_submit("where: memory>3");
    sim_join("b", "g0: {model: B}");
    sim_expect("204 on a/g0; 2 on b/g0");
}

TEST(a_retry_finds_its_group_after_its_selection_was_dropped)
{
    sim_join("a", "g0: {}");
    sim_submit("where: model=a");
    for (int i = 0; i < 70; i++) {
        char *settings = mem_printf("where: rack=%d", i);
        sim_submit(settings);
        sim_cancel(sim_scheduler()->last_id - 1);
        free(settings);
    }
    assert_null(map_get(&sim_scheduler()->pools, "kind model=a"));
    sim_finish(2, (struct outcome){.ending = ENDING_INFRA_ERROR});
    assert_int_equal(scheduler_job(sim_scheduler(), 2)->state, WORK_RUNNING);
    assert_int_equal(scheduler_job(sim_scheduler(), 2)->attempts, 2);
}

TEST(a_job_for_one_api_does_not_become_a_job_for_another)
{
    sim_join("a", "g0: {api: [cuda, opencl]}");
    sim_disconnect("a");
    sim_submit("each: api");
    sim_join("a", "g0: {api: [opencl]}");
    sim_pass(3);
    sim_expect("3 on a/g0; 3 passed");
    sim_join("a", "g0: {api: [cuda, opencl]}");
    sim_expect("2 on a/g0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_kind_makes_a_job_for_each_model_driver_and_platform,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(each_device_makes_a_job_for_every_device, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(each_one_makes_one_job, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(each_attribute_keeps_the_devices_that_lack_it, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(
            each_list_attribute_makes_a_job_for_each_value_in_a_fixed_order, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_misspelt_each_is_refused, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(shards_multiply_the_groups, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_run_of_too_many_jobs_is_refused, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(the_default_selector_prefers_hardware, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(offline_hardware_still_counts_when_a_run_expands, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(a_run_expands_once, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_waiting_job_expands_when_a_match_appears, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(
            a_waiting_job_takes_the_default_selector_of_the_farm_that_appears, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_waiting_job_follows_a_driver_change, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(
            a_waiting_job_stays_with_a_driver_that_some_device_still_has, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_retry_follows_a_driver_change_that_ended_its_attempt,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_job_does_not_follow_a_device_out_of_its_selector,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_missing_device_keeps_its_id_and_its_jobs, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(the_reason_keeps_up_with_the_fleet, sim_open, sim_close),
        cmocka_unit_test_setup_teardown(the_reason_counts_what_the_devices_are_doing, sim_open,
                                        sim_close),
        cmocka_unit_test_setup_teardown(unused_selections_are_dropped_and_those_with_jobs_are_kept,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_retry_finds_its_group_after_its_selection_was_dropped,
                                        sim_open, sim_close),
        cmocka_unit_test_setup_teardown(a_job_for_one_api_does_not_become_a_job_for_another,
                                        sim_open, sim_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
