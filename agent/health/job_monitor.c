/* Sees an attempt into its device's ward, watches it, and finds what it left. See device_monitor.h.
 */
#include <stdlib.h>

#include "agent/health/device_monitor_internal.h"
#include "common/os/clock.h"
#include "common/util/json.h"
#include "common/util/text.h"
#include "common/util/units.h"

/* Shorter than the life of any compute context, so that no use goes unseen. */
#define SAMPLE_INTERVAL 100

/* ---- In ---- */

static void keep_watching(struct device_monitor *ward)
{
    ward->activity = WATCHING;
    if (sensor_exists(ward->sensor))
        timer_start(ward->timer, SAMPLE_INTERVAL);
}

/* It stays until the next job's, since an attempt may be discharged again after a restart. */
static void save_baseline(struct device_monitor *ward)
{
    json_t *baseline = usage_save(&ward->stay.usage);
    if (baseline)
        json_set_int(baseline, "job", ward->stay.guest.job_id);
    chart_put(ward->chart, "baseline", baseline);
}

static void after_admission(struct device_monitor *ward, const json_t *reading)
{
    struct ward_guest guest = ward->stay.guest;
    if (ward->health.state == HEALTH_OK)
        health_take_reading(&ward->health, reading, clock_monotonic());
    bool fit = ward->health.state == HEALTH_OK;
    if (fit) {
        usage_start(&ward->stay.usage, reading);
        save_baseline(ward);
        keep_watching(ward);
    } else {
        ward_leave(ward);
    }
    guest.admitted(fit ? NULL : ward->health.reason, guest.context);
}

void ward_admit(struct device_monitor *ward, const struct ward_guest *guest)
{
    ward->stay = (struct stay){*guest};
    if (ward->activity == IDLE)
        ward_ask_sensor(ward, ADMITTING);
}

void ward_readmit(struct device_monitor *ward, const struct ward_guest *guest)
{
    const json_t *baseline = chart_get(ward->chart, "baseline");
    ward->stay = (struct stay){*guest};
    if (json_get_int(baseline, "job") == guest->job_id)
        usage_restore(&ward->stay.usage, baseline);
    keep_watching(ward);
}

bool ward_is_occupied(const struct device_monitor *ward)
{
    return ward->stay.guest.job_id != 0;
}

/* ---- Out ---- */

static bool went_well(const struct outcome *outcome)
{
    return outcome->ending == ENDING_EXITED && !outcome->exit_status && !outcome->tests_doubtful;
}

static bool may_be_the_devices_doing(const struct outcome *outcome)
{
    return !went_well(outcome) && outcome->ending != ENDING_NOT_STARTED;
}

/* Why the attempt shows nothing of the code, for the caller to free; or NULL. */
static char *find_excuse(const struct device_monitor *ward)
{
    const struct stay *stay = &ward->stay;
    if (ward->health.state == HEALTH_QUARANTINED)
        return mem_strdup(ward->health.reason);
    if (!may_be_the_devices_doing(stay->outcome) || stay->outcome->device.leaked_memory)
        return NULL;
    if (usage_has_outsider(&stay->usage))
        return mem_printf("A process that the farm does not know of took %s of its memory "
                          "meanwhile; it is someone else's, or got away from the job.",
                          units_size(usage_excess(&stay->usage)).text);
    return ward->health.state == HEALTH_UNAVAILABLE ? mem_strdup(ward->health.reason) : NULL;
}

static void end_stay(struct device_monitor *ward)
{
    struct stay stay = ward->stay;
    struct device_report *report = &stay.outcome->device;
    if (report->leaked_memory)
        health_note_leak(&ward->health, stay.guest.job_id, report->leaked_memory,
                         stay.usage.leak_limit, clock_monotonic());
    else if (usage_has_outsider(&stay.usage) && ward->health.state != HEALTH_QUARANTINED)
        health_take_reading(&ward->health, ward->readings, clock_monotonic());

    char *excuse = find_excuse(ward);
    if (excuse)
        text_copy_truncated(report->fault, sizeof(report->fault), excuse);
    free(excuse);
    report->unfit = ward->health.state != HEALTH_OK;
    ward_leave(ward);
    stay.guest.discharged(stay.guest.context);
}

static void after_settling(struct device_monitor *ward)
{
    struct outcome *outcome = ward->stay.outcome;
    usage_report(&ward->stay.usage, &outcome->device);
    ward->stuck_group = outcome->stuck_group;
    bool fenced = ward->health.state == HEALTH_QUARANTINED || ward_fence_if_stuck(ward);
    if (went_well(outcome) && !fenced)
        health_note_good_job(&ward->health, clock_monotonic());
    if (may_be_the_devices_doing(outcome) && !fenced && !ward->settings->leaving)
        ward_start_canary(ward, CONFIRMING);
    else
        end_stay(ward);
}

static void start_settling(struct device_monitor *ward)
{
    usage_end(&ward->stay.usage);
    ward->stay.settle_by = clock_monotonic() + ward->settings->settle;
    ward_ask_sensor(ward, SETTLING);
}

void ward_discharge(struct device_monitor *ward, struct outcome *outcome)
{
    ward->stay.outcome = outcome;
    if (!sensor_owes_answer(ward->sensor))
        start_settling(ward);
}

void ward_leave(struct device_monitor *ward)
{
    ward->stay = (struct stay){0};
    if (ward->activity >= ADMITTING)
        ward_go_idle(ward);
}

/* ---- Readings ---- */

static void take_sample(struct device_monitor *ward, const json_t *reading)
{
    struct stay *stay = &ward->stay;
    int64_t now = clock_monotonic();
    usage_add(&stay->usage, reading);
    health_take_sample(&ward->health, reading, now);
    ward_tell_changes(ward);
    bool sick = ward->health.state == HEALTH_QUARANTINED;

    if (ward->activity == SETTLING) {
        if (usage_excess(&stay->usage) && !sick && now < stay->settle_by)
            timer_start(ward->timer, SAMPLE_INTERVAL);
        else
            after_settling(ward);
    } else if (stay->outcome) { /* this reading was asked for before the end */
        start_settling(ward);
    } else {
        keep_watching(ward);
        if (sick)
            stay->guest.alarmed(stay->guest.context);
    }
}

void stay_take_reading(struct device_monitor *ward, const json_t *reading)
{
    if (ward->activity == ADMITTING)
        after_admission(ward, reading);
    else if (ward->activity == CONFIRMING)
        end_stay(ward);
    else
        take_sample(ward, reading);
}
