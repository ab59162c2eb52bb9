/* The agent's decisions about a device's health, and what it makes of readings. */
#include "agent/health/health.h"
#include "agent/health/usage.h"
#include "common/util/units.h"
#include "tests/unit/check.h"

static const struct health_policy POLICY = {.check_every = 10 * MINUTE, .held_above = 25};

static json_t *memory(int64_t used)
{
    json_t *reading = json_object();
    json_set_int(reading, "memory_used", used);
    json_set_int(reading, "memory_total", 80 * GIB);
    return reading;
}

/* Takes the reading over. */
static bool look(struct health *health, json_t *reading, int64_t now)
{
    bool wants_canary = health_take_reading(health, reading, now) && now >= health->canary_due;
    json_decref(reading);
    return wants_canary;
}

static enum health_state after_canary(struct health *health, enum canary_result result, int64_t now)
{
    health_take_canary(health, result, "Why.", NULL, now);
    return health->state;
}

static struct health fit_device(void)
{
    struct health health;
    health_start(&health, &POLICY, 0);
    assert_int_equal(health.state, HEALTH_CHECKING);
    assert_true(look(&health, NULL, 0));
    health_take_canary(&health, CANARY_PASSED, NULL, NULL, 0);
    assert_int_equal(health.state, HEALTH_OK);
    return health;
}

TEST(a_canary_is_due_only_after_a_long_time_without_a_good_job)
{
    struct health health = fit_device();
    assert_false(look(&health, memory(GIB), 9 * MINUTE));
    health_note_good_job(&health, 9 * MINUTE);
    assert_false(look(&health, memory(GIB), 18 * MINUTE));
    assert_true(look(&health, memory(GIB), 19 * MINUTE));
}

TEST(a_sick_device_is_tried_again_at_a_slowing_pace)
{
    static const int64_t pauses[] = {5, 10, 20, 30, 30};
    struct health health = fit_device();
    for (size_t i = 0; i < ARRAY_SIZE(pauses); i++) {
        int64_t now = health.look_due;
        health_take_canary(&health, CANARY_FAILED, "Wrong.", NULL, now);
        assert_int_equal(health.look_due - now, pauses[i] * SECOND);
        assert_true(look(&health, memory(0), health.look_due));
        assert_int_equal(health.state, HEALTH_QUARANTINED);
    }
    health_take_canary(&health, CANARY_PASSED, NULL, NULL, 0);
    assert_null(health.reason);
}

TEST(each_relapse_is_a_longer_probation_until_a_job_goes_well)
{
    static const int64_t pauses[] = {5, 20, 40, 80, 160, 320, 600, 600};
    struct health health = fit_device();
    for (size_t i = 0; i < ARRAY_SIZE(pauses); i++) {
        health_fence(&health, "Xid 79.", 0);
        assert_int_equal(health.canary_due, pauses[i] * SECOND);
        health_take_canary(&health, CANARY_PASSED, NULL, NULL, 0);
    }
    health_note_good_job(&health, 0);
    health_fence(&health, "Xid 79.", 0);
    assert_int_equal(health.canary_due, 5 * SECOND);
    health_free(&health);
}

TEST(a_fault_that_lasts_keeps_a_device_sick_without_a_canary)
{
    struct health health = fit_device();
    assert_false(look(&health, quoted_json("{'fault':'ECC.'}"), HOUR));
    assert_string_equal(health.reason, "ECC.");
    assert_false(look(&health, quoted_json("{'gone':true}"), 2 * HOUR));
    assert_int_equal(health.state, HEALTH_QUARANTINED);
    health_free(&health);
}

TEST(memory_that_is_unknown_or_modest_holds_nothing)
{
    struct health health = fit_device();
    look(&health, quoted_json("{'memory_used':99}"), 0);
    look(&health, memory(19 * GIB), 0);
    assert_int_equal(health.state, HEALTH_OK);
    look(&health, memory(74 * GIB), 0);
    assert_int_equal(health.state, HEALTH_UNAVAILABLE);
    assert_false(look(&health, memory(GIB), 0));
    assert_int_equal(health.state, HEALTH_OK);
}

TEST(a_device_too_full_for_its_canary_is_held_until_one_passes)
{
    struct health health = fit_device();
    health_take_canary(&health, CANARY_NO_MEMORY, NULL, NULL, 0);
    assert_true(look(&health, NULL, health.look_due));
    assert_int_equal(health.state, HEALTH_UNAVAILABLE);
    health_take_canary(&health, CANARY_PASSED, NULL, NULL, 0);
    assert_int_equal(health.state, HEALTH_OK);
}

TEST(a_leak_holds_until_the_memory_is_back_or_it_is_pardoned)
{
    struct health health = fit_device();
    health_note_leak(&health, 7, 2 * GIB, GIB, 0);
    look(&health, memory(3 * GIB), 0);
    check_contains(health.reason, "Job 7 left 2");
    look(&health, memory(GIB), 0);
    assert_int_equal(health.state, HEALTH_OK);

    health_note_leak(&health, 8, 2 * GIB, GIB, 0);
    health_pardon(&health, 0);
    assert_true(look(&health, memory(3 * GIB), 0));
    health_free(&health);
}

TEST(a_reading_that_fails_lifts_no_hold)
{
    struct health health = fit_device();
    health_note_leak(&health, 7, 2 * GIB, GIB, 0);
    assert_false(look(&health, quoted_json("{'temperature':40}"), HOUR));
    assert_int_equal(health.state, HEALTH_UNAVAILABLE);
    look(&health, memory(74 * GIB), 0);
    look(&health, memory(GIB), 0);
    assert_int_equal(health.state, HEALTH_OK);

    look(&health, memory(74 * GIB), 0);
    assert_false(look(&health, NULL, HOUR));
    check_contains(health.reason, "holds 74");
    health_pardon(&health, HOUR);
    assert_true(look(&health, NULL, HOUR));
    health_free(&health);
}

TEST(a_canary_without_memory_has_failed_only_where_the_sensor_shows_room)
{
    static const struct {
        const char *reading;
        enum health_state state;
    } cases[] = {
        {"{'memory_used':1,'memory_total':80,'processes':0}", HEALTH_QUARANTINED},
        {"{'memory_used':1,'memory_total':80}", HEALTH_QUARANTINED},
        {"{'memory_used':1,'memory_total':80,'processes':1}", HEALTH_UNAVAILABLE},
        {"{'memory_used':79,'memory_total':80}", HEALTH_UNAVAILABLE},
        {"{'temperature':40}", HEALTH_UNAVAILABLE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct health health = fit_device();
        json_t *reading = quoted_json(cases[i].reading);
        health_take_canary(&health, CANARY_NO_MEMORY, "None.", reading, 0);
        json_decref(reading);
        assert_int_equal(health.state, cases[i].state);
        health_free(&health);
    }
}

TEST(a_canary_that_is_impossible_keeps_a_device_in_service_and_excuses_no_failed_one)
{
    struct health health = fit_device();
    look(&health, quoted_json("{'gone':true}"), 0);
    assert_true(look(&health, memory(0), HOUR));
    assert_int_equal(after_canary(&health, CANARY_IMPOSSIBLE, HOUR), HEALTH_OK);
    after_canary(&health, CANARY_FAILED, HOUR);
    assert_int_equal(after_canary(&health, CANARY_IMPOSSIBLE, HOUR), HEALTH_QUARANTINED);
    assert_int_equal(after_canary(&health, CANARY_NO_MEMORY, HOUR), HEALTH_QUARANTINED);
    assert_int_equal(after_canary(&health, CANARY_PASSED, HOUR), HEALTH_OK);
}

TEST(the_fence_of_an_xid_lasts_until_canaries_have_passed_for_a_whole_period)
{
    struct health health = fit_device();
    look(&health, quoted_json("{'fault':'Xid 79.','xid':79}"), 0);
    assert_true(look(&health, memory(0), MINUTE));
    assert_int_equal(after_canary(&health, CANARY_PASSED, MINUTE), HEALTH_QUARANTINED);
    after_canary(&health, CANARY_FAILED, 5 * MINUTE);
    int64_t now = 6 * MINUTE;
    while (after_canary(&health, CANARY_PASSED, now) == HEALTH_QUARANTINED && now < HOUR)
        now = health.canary_due;
    assert_int_equal(now, 16 * MINUTE);

    look(&health, quoted_json("{'fault':'Xid 79.','xid':79}"), now);
    health_note_reload(&health);
    assert_int_equal(after_canary(&health, CANARY_PASSED, now), HEALTH_OK);
}

TEST(a_fault_is_cleared_only_by_a_reading_that_would_show_it)
{
    struct health health = fit_device();
    look(&health, quoted_json("{'fault':'ECC.','ecc_errors':2}"), 0);
    look(&health, memory(0), 0);
    assert_int_equal(after_canary(&health, CANARY_PASSED, 0), HEALTH_QUARANTINED);
    look(&health, quoted_json("{'ecc_errors':0}"), 0);
    assert_int_equal(after_canary(&health, CANARY_PASSED, 0), HEALTH_OK);

    look(&health, quoted_json("{'gone':true}"), 0);
    look(&health, json_object(), 0);
    assert_int_equal(after_canary(&health, CANARY_PASSED, 0), HEALTH_QUARANTINED);
    health_free(&health);
}

TEST(what_is_saved_is_restored_and_what_is_damaged_is_not)
{
    struct health before = fit_device();
    struct health after;
    assert_null(health_save(&before));
    look(&before, memory(74 * GIB), 0);
    health_note_leak(&before, 7, 2 * GIB, GIB, 0);
    after_canary(&before, CANARY_FAILED, 0);
    look(&before, quoted_json("{'fault':'Xid 79.','xid':79}"), 0);
    json_t *saved = health_save(&before);

    health_start(&after, &POLICY, 0);
    assert_false(health_restore(&after, NULL));
    assert_true(health_restore(&after, saved));
    assert_true(after.state == HEALTH_QUARANTINED && after.sensed == SENSED_XID);
    assert_true(after.failed_canary && after.filled && after.leak_limit == GIB);
    assert_string_equal(after.reason, "Xid 79.");
    json_object_del(saved, "reason");
    assert_false(health_restore(&after, saved));
    json_decref(saved);
    health_free(&before);
    health_free(&after);
}

TEST(a_leak_that_was_seen_after_the_end_outlasts_a_reading_that_fails)
{
    struct usage usage;
    json_t *idle = memory(0);
    json_t *risen = memory(GIB);
    usage_start(&usage, idle);
    usage_add(&usage, risen);
    usage_end(&usage);
    usage_add(&usage, NULL);
    assert_int_equal(usage_excess(&usage), 0);
    usage_add(&usage, risen);
    usage_add(&usage, NULL);
    assert_int_equal(usage_excess(&usage), GIB);
    json_decref(idle);
    json_decref(risen);
}

static struct device_report watch(const int64_t *levels, size_t count, enum device_use witness)
{
    struct usage usage;
    struct device_report report = {witness};
    for (size_t i = 0; i < count; i++) {
        json_t *reading = levels[i] < 0 ? NULL : memory(levels[i] * MIB);
        if (i == count - 1)
            usage_end(&usage);
        (i ? usage_add : usage_start)(&usage, reading);
        json_decref(reading);
    }
    usage_report(&usage, &report);
    return report;
}

TEST(use_is_no_only_where_it_would_have_been_seen)
{
    static const struct {
        int64_t levels[3];
        enum device_use witness, use;
        bool has_peak;
        int64_t peak, leak;
    } cases[] = {
        {{500, 500, 500}, DEVICE_USE_UNKNOWN, DEVICE_USE_NO, true, 0, 0},
        {{500, 500, 500}, DEVICE_USE_YES, DEVICE_USE_YES, true, 0, 0},
        {{500, 900, 500}, DEVICE_USE_UNKNOWN, DEVICE_USE_YES, true, 400, 0},
        {{500, 900, 600}, DEVICE_USE_UNKNOWN, DEVICE_USE_YES, true, 400, 0},
        {{500, 900, 800}, DEVICE_USE_UNKNOWN, DEVICE_USE_YES, true, 400, 300},
        {{500, 100, 100}, DEVICE_USE_UNKNOWN, DEVICE_USE_NO, true, 0, 0},
        {{500, -1, 500}, DEVICE_USE_UNKNOWN, DEVICE_USE_UNKNOWN},
        {{500, 900, -1}, DEVICE_USE_UNKNOWN, DEVICE_USE_YES},
        {{-1, 900, 900}, DEVICE_USE_UNKNOWN, DEVICE_USE_UNKNOWN},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct device_report report = watch(cases[i].levels, 3, cases[i].witness);
        assert_int_equal(report.use, cases[i].use);
        assert_int_equal(report.has_peak, cases[i].has_peak);
        assert_int_equal(report.has_peak ? report.peak_memory : 0, cases[i].peak * MIB);
        assert_int_equal(report.leaked_memory, cases[i].leak * MIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_canary_is_due_only_after_a_long_time_without_a_good_job),
        cmocka_unit_test(a_sick_device_is_tried_again_at_a_slowing_pace),
        cmocka_unit_test(each_relapse_is_a_longer_probation_until_a_job_goes_well),
        cmocka_unit_test(a_fault_that_lasts_keeps_a_device_sick_without_a_canary),
        cmocka_unit_test(memory_that_is_unknown_or_modest_holds_nothing),
        cmocka_unit_test(a_device_too_full_for_its_canary_is_held_until_one_passes),
        cmocka_unit_test(a_leak_holds_until_the_memory_is_back_or_it_is_pardoned),
        cmocka_unit_test(a_reading_that_fails_lifts_no_hold),
        cmocka_unit_test(a_canary_without_memory_has_failed_only_where_the_sensor_shows_room),
        cmocka_unit_test(
            a_canary_that_is_impossible_keeps_a_device_in_service_and_excuses_no_failed_one),
        cmocka_unit_test(the_fence_of_an_xid_lasts_until_canaries_have_passed_for_a_whole_period),
        cmocka_unit_test(a_fault_is_cleared_only_by_a_reading_that_would_show_it),
        cmocka_unit_test(what_is_saved_is_restored_and_what_is_damaged_is_not),
        cmocka_unit_test(a_leak_that_was_seen_after_the_end_outlasts_a_reading_that_fails),
        cmocka_unit_test(use_is_no_only_where_it_would_have_been_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
