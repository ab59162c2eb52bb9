/* Tests the health state machine, and what is derived from a job's sensor readings. */
#include "agent/health/health.h"
#include "agent/health/health_state_file.h"
#include "agent/health/usage.h"
#include "common/util/units.h"
#include "tests/unit/check.h"

static const struct health_policy POLICY = {.check_every = 10 * MINUTE, .held_above = 25};

static const struct sensor_reading EMPTY;

static struct sensor_reading memory(int64_t used)
{
    return (struct sensor_reading){.values = {known_value(used), known_value(80 * GIB)}};
}

static struct sensor_reading parse(const char *text)
{
    json_t *json = quoted_json(text);
    struct sensor_reading reading = sensor_reading_from_json(json);
    json_decref(json);
    return reading;
}

/* Returns whether a canary is due after the reading. */
static bool read_idle(struct health *health, struct sensor_reading reading, int64_t now)
{
    return health_on_idle_reading(health, &reading, now) && now >= health->canary_due;
}

static enum health_state after_canary(struct health *health, enum canary_result result, int64_t now)
{
    health_on_canary(health, result, "Why.", &EMPTY, now);
    return health->state;
}

static struct health healthy_device(void)
{
    struct health health;
    health_start(&health, &POLICY, 0);
    assert_int_equal(health.state, HEALTH_CHECKING);
    assert_true(read_idle(&health, EMPTY, 0));
    health_on_canary(&health, CANARY_PASSED, NULL, &EMPTY, 0);
    assert_int_equal(health.state, HEALTH_OK);
    return health;
}

TEST(a_canary_is_due_only_after_a_long_time_without_a_good_job)
{
    struct health health = healthy_device();
    assert_false(read_idle(&health, memory(GIB), 9 * MINUTE));
    health_on_job_success(&health, 9 * MINUTE);
    assert_false(read_idle(&health, memory(GIB), 18 * MINUTE));
    assert_true(read_idle(&health, memory(GIB), 19 * MINUTE));
}

TEST(a_quarantined_device_is_checked_again_with_back_off)
{
    static const int64_t delays[] = {5, 10, 20, 30, 30};
    struct health health = healthy_device();
    for (size_t i = 0; i < ARRAY_SIZE(delays); i++) {
        int64_t now = health.reading_due;
        health_on_canary(&health, CANARY_FAILED, "Wrong.", &EMPTY, now);
        assert_int_equal(health.reading_due - now, delays[i] * SECOND);
        assert_true(read_idle(&health, memory(0), health.reading_due));
        assert_int_equal(health.state, HEALTH_QUARANTINED);
    }
    health_on_canary(&health, CANARY_PASSED, NULL, &EMPTY, 0);
    assert_null(health.reason);
}

TEST(each_new_quarantine_is_longer_until_a_job_succeeds)
{
    static const int64_t delays[] = {5, 20, 40, 80, 160, 320, 600, 600};
    struct health health = healthy_device();
    for (size_t i = 0; i < ARRAY_SIZE(delays); i++) {
        health_quarantine(&health, "Xid 79.", 0);
        assert_int_equal(health.canary_due, delays[i] * SECOND);
        health_on_canary(&health, CANARY_PASSED, NULL, &EMPTY, 0);
    }
    health_on_job_success(&health, 0);
    health_quarantine(&health, "Xid 79.", 0);
    assert_int_equal(health.canary_due, 5 * SECOND);
    health_free(&health);
}

TEST(a_lasting_fault_keeps_a_device_quarantined_without_a_canary)
{
    struct health health = healthy_device();
    assert_false(read_idle(&health, parse("{'fault':'ECC.'}"), HOUR));
    assert_string_equal(health.reason, "ECC.");
    assert_false(read_idle(&health, parse("{'gone':true}"), 2 * HOUR));
    assert_int_equal(health.state, HEALTH_QUARANTINED);
    health_free(&health);
}

TEST(unknown_or_modest_use_of_memory_leaves_a_device_available)
{
    struct health health = healthy_device();
    read_idle(&health, parse("{'memory_used':99}"), 0);
    read_idle(&health, memory(19 * GIB), 0);
    assert_int_equal(health.state, HEALTH_OK);
    read_idle(&health, memory(74 * GIB), 0);
    assert_int_equal(health.state, HEALTH_UNAVAILABLE);
    assert_false(read_idle(&health, memory(GIB), 0));
    assert_int_equal(health.state, HEALTH_OK);
}

TEST(a_device_too_full_for_its_canary_is_unavailable_until_one_passes)
{
    struct health health = healthy_device();
    health_on_canary(&health, CANARY_NO_MEMORY, NULL, &EMPTY, 0);
    assert_true(read_idle(&health, EMPTY, health.reading_due));
    assert_int_equal(health.state, HEALTH_UNAVAILABLE);
    health_on_canary(&health, CANARY_PASSED, NULL, &EMPTY, 0);
    assert_int_equal(health.state, HEALTH_OK);
}

TEST(a_leak_lasts_until_the_memory_is_freed_or_the_device_is_resumed)
{
    struct health health = healthy_device();
    health_on_leak(&health, 7, 2 * GIB, GIB, 0);
    read_idle(&health, memory(3 * GIB), 0);
    check_contains(health.reason, "Job 7 left 2");
    read_idle(&health, memory(GIB), 0);
    assert_int_equal(health.state, HEALTH_OK);

    health_on_leak(&health, 8, 2 * GIB, GIB, 0);
    health_clear_faults(&health, 0);
    assert_true(read_idle(&health, memory(3 * GIB), 0));
    health_free(&health);
}

TEST(a_failed_reading_does_not_make_a_device_available)
{
    struct health health = healthy_device();
    health_on_leak(&health, 7, 2 * GIB, GIB, 0);
    assert_false(read_idle(&health, parse("{'temperature':40}"), HOUR));
    assert_int_equal(health.state, HEALTH_UNAVAILABLE);
    read_idle(&health, memory(74 * GIB), 0);
    read_idle(&health, memory(GIB), 0);
    assert_int_equal(health.state, HEALTH_OK);

    read_idle(&health, memory(74 * GIB), 0);
    assert_false(read_idle(&health, EMPTY, HOUR));
    check_contains(health.reason, "holds 74");
    health_clear_faults(&health, HOUR);
    assert_true(read_idle(&health, EMPTY, HOUR));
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
        struct health health = healthy_device();
        struct sensor_reading reading = parse(cases[i].reading);
        health_on_canary(&health, CANARY_NO_MEMORY, "None.", &reading, 0);
        assert_int_equal(health.state, cases[i].state);
        health_free(&health);
    }
}

TEST(an_impossible_canary_neither_fails_a_device_nor_clears_a_failure)
{
    struct health health = healthy_device();
    read_idle(&health, parse("{'gone':true}"), 0);
    assert_true(read_idle(&health, memory(0), HOUR));
    assert_int_equal(after_canary(&health, CANARY_IMPOSSIBLE, HOUR), HEALTH_OK);
    after_canary(&health, CANARY_FAILED, HOUR);
    assert_int_equal(after_canary(&health, CANARY_IMPOSSIBLE, HOUR), HEALTH_QUARANTINED);
    assert_int_equal(after_canary(&health, CANARY_NO_MEMORY, HOUR), HEALTH_QUARANTINED);
    assert_int_equal(after_canary(&health, CANARY_PASSED, HOUR), HEALTH_OK);
}

TEST(quarantine_for_an_xid_lasts_until_canaries_pass_for_a_whole_period)
{
    struct health health = healthy_device();
    read_idle(&health, parse("{'fault':'Xid 79.','xid':79}"), 0);
    assert_true(read_idle(&health, memory(0), MINUTE));
    assert_int_equal(after_canary(&health, CANARY_PASSED, MINUTE), HEALTH_QUARANTINED);
    after_canary(&health, CANARY_FAILED, 5 * MINUTE);
    int64_t now = 6 * MINUTE;
    while (after_canary(&health, CANARY_PASSED, now) == HEALTH_QUARANTINED && now < HOUR)
        now = health.canary_due;
    assert_int_equal(now, 16 * MINUTE);

    read_idle(&health, parse("{'fault':'Xid 79.','xid':79}"), now);
    health_on_driver_reload(&health);
    assert_int_equal(after_canary(&health, CANARY_PASSED, now), HEALTH_OK);
}

TEST(a_fault_is_cleared_only_by_a_reading_that_would_show_it)
{
    struct health health = healthy_device();
    read_idle(&health, parse("{'fault':'ECC.','ecc_errors':2}"), 0);
    read_idle(&health, memory(0), 0);
    assert_int_equal(after_canary(&health, CANARY_PASSED, 0), HEALTH_QUARANTINED);
    read_idle(&health, parse("{'ecc_errors':0}"), 0);
    assert_int_equal(after_canary(&health, CANARY_PASSED, 0), HEALTH_OK);

    read_idle(&health, parse("{'gone':true}"), 0);
    read_idle(&health, EMPTY, 0);
    assert_int_equal(after_canary(&health, CANARY_PASSED, 0), HEALTH_QUARANTINED);
    health_free(&health);
}

TEST(what_is_saved_is_restored_and_what_is_damaged_is_not)
{
    struct health before = healthy_device();
    struct health after;
    assert_null(health_state_to_json(&before));
    read_idle(&before, memory(74 * GIB), 0);
    health_on_leak(&before, 7, 2 * GIB, GIB, 0);
    after_canary(&before, CANARY_FAILED, 0);
    read_idle(&before, parse("{'fault':'Xid 79.','xid':79}"), 0);
    json_t *saved = health_state_to_json(&before);

    health_start(&after, &POLICY, 0);
    assert_false(health_state_from_json(&after, NULL));
    assert_true(health_state_from_json(&after, saved));
    assert_true(after.state == HEALTH_QUARANTINED && after.fault == FAULT_XID);
    assert_true(after.failed_canary && after.memory_full && after.leak_limit == GIB);
    assert_string_equal(after.reason, "Xid 79.");
    json_object_del(saved, "reason");
    assert_false(health_state_from_json(&after, saved));
    json_decref(saved);
    health_free(&before);
    health_free(&after);
}

TEST(a_leak_that_was_seen_after_the_end_outlasts_a_reading_that_fails)
{
    struct usage usage;
    struct sensor_reading idle = memory(0);
    struct sensor_reading risen = memory(GIB);
    usage_start(&usage, &idle);
    usage_add(&usage, &risen);
    usage_end(&usage);
    usage_add(&usage, &EMPTY);
    assert_int_equal(usage_excess(&usage), 0);
    usage_add(&usage, &risen);
    usage_add(&usage, &EMPTY);
    assert_int_equal(usage_excess(&usage), GIB);
}

static struct device_report watch(const int64_t *levels, size_t count, enum device_use from_layer)
{
    struct usage usage;
    struct device_report report = {from_layer};
    for (size_t i = 0; i < count; i++) {
        struct sensor_reading reading = levels[i] < 0 ? EMPTY : memory(levels[i] * MIB);
        if (i == count - 1)
            usage_end(&usage);
        (i ? usage_add : usage_start)(&usage, &reading);
    }
    usage_report(&usage, &report);
    return report;
}

TEST(use_is_no_only_where_it_would_have_been_seen)
{
    static const struct {
        int64_t levels[3];
        enum device_use from_layer, use;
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
        struct device_report report = watch(cases[i].levels, 3, cases[i].from_layer);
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
        cmocka_unit_test(a_quarantined_device_is_checked_again_with_back_off),
        cmocka_unit_test(each_new_quarantine_is_longer_until_a_job_succeeds),
        cmocka_unit_test(a_lasting_fault_keeps_a_device_quarantined_without_a_canary),
        cmocka_unit_test(unknown_or_modest_use_of_memory_leaves_a_device_available),
        cmocka_unit_test(a_device_too_full_for_its_canary_is_unavailable_until_one_passes),
        cmocka_unit_test(a_leak_lasts_until_the_memory_is_freed_or_the_device_is_resumed),
        cmocka_unit_test(a_failed_reading_does_not_make_a_device_available),
        cmocka_unit_test(a_canary_without_memory_has_failed_only_where_the_sensor_shows_room),
        cmocka_unit_test(an_impossible_canary_neither_fails_a_device_nor_clears_a_failure),
        cmocka_unit_test(quarantine_for_an_xid_lasts_until_canaries_pass_for_a_whole_period),
        cmocka_unit_test(a_fault_is_cleared_only_by_a_reading_that_would_show_it),
        cmocka_unit_test(what_is_saved_is_restored_and_what_is_damaged_is_not),
        cmocka_unit_test(a_leak_that_was_seen_after_the_end_outlasts_a_reading_that_fails),
        cmocka_unit_test(use_is_no_only_where_it_would_have_been_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
