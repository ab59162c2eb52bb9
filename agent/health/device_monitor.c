#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "agent/health/canary.h"
#include "agent/health/device_monitor_internal.h"
#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/protocol/device.h"
#include "common/util/json.h"
#include "common/util/text.h"

static void on_reading(const json_t *reading, void *context);

static const char *name_of(const struct device_monitor *ward)
{
    return device_name(json_object_get(ward->device, "attrs"));
}

/* ---- What outlasts a restart ---- */

static void save_health(struct device_monitor *ward)
{
    json_t *saved = health_save(&ward->health);
    if (saved) {
        json_set_int(saved, "stuck_group", ward->stuck_group);
        json_set_int(saved, "resumes", ward->resumes);
        json_set_text(saved, "driver_load", ward->driver_load);
    }
    chart_put(ward->chart, "health", saved);
}

static void restore_health(struct device_monitor *ward)
{
    const json_t *saved = chart_get(ward->chart, "health");
    if (!health_restore(&ward->health, saved))
        return;
    ward->stuck_group = (int)json_get_int(saved, "stuck_group");
    ward->resumes = json_get_int(saved, "resumes");
    ward->driver_load = mem_strdup(json_get_text(saved, "driver_load"));
}

/* ---- Steps that a stay shares ---- */

void ward_tell_changes(struct device_monitor *ward)
{
    const struct health *health = &ward->health;
    save_health(ward);
    if (health->state == ward->told_state && text_equal(health->reason, ward->told_reason))
        return;
    if (health->state == HEALTH_QUARANTINED || health->state == HEALTH_UNAVAILABLE)
        log_warning("%s takes no jobs: %s", name_of(ward), health->reason);
    else if (health->state == HEALTH_OK && ward->told_state != HEALTH_CHECKING)
        log_info("%s takes jobs again", name_of(ward));
    ward->told_state = health->state;
    mem_replace(&ward->told_reason, health->reason);
    ward->settings->changed(health->state, ward->settings->context);
}

void ward_ask_sensor(struct device_monitor *ward, enum activity activity)
{
    ward->activity = activity;
    timer_stop(ward->timer);
    /* No job waits for a device that is fenced. */
    sensor_ask(ward->sensor, ward->health.state == HEALTH_QUARANTINED);
}

void ward_go_idle(struct device_monitor *ward)
{
    process_cancel(ward->canary);
    ward->canary = NULL;
    if (ward->sensor_outdated) {
        sensor_close(ward->sensor);
        ward->sensor = sensor_open(ward->settings, ward->device, on_reading, ward);
        ward->sensor_outdated = false;
    }
    if (ward->resting || ward->health.state == HEALTH_QUARANTINED)
        sensor_let_go(ward->sensor);
    ward_tell_changes(ward);

    ward->activity = IDLE;
    if (ward_is_occupied(ward))
        ward_ask_sensor(ward, ADMITTING);
    else if (ward->resting)
        timer_stop(ward->timer);
    else
        timer_start(ward->timer, ward->health.look_due - clock_monotonic());
}

/* No canary joins processes that are stuck in the driver: it would only be stuck as well. */
bool ward_fence_if_stuck(struct device_monitor *ward)
{
    if (ward->stuck_group && kill(-ward->stuck_group, 0) != 0)
        ward->stuck_group = 0;
    if (!ward->stuck_group)
        return false;
    char *reason =
        mem_printf("The process group %d outlasts SIGKILL, so it is stuck in the driver; "
                   "reset the card or restart its host.",
                   ward->stuck_group);
    health_fence(&ward->health, reason, clock_monotonic());
    free(reason);
    return true;
}

/* ---- The canary. A reading follows each, for the Xids that it raised and the memory it met. ----
 */

static void on_canary(const struct process_result *process, void *context)
{
    struct device_monitor *ward = context;
    ward->canary = NULL;
    ward->canary_result = canary_judge(process, &ward->canary_reason);
    ward->stuck_group = process->hung_group;
    ward_ask_sensor(ward, ward->activity);
}

void ward_start_canary(struct device_monitor *ward, enum activity activity)
{
    struct error error;
    mem_replace(&ward->canary_reason, NULL);
    ward->activity = activity;
    ward->canary = canary_start(ward->settings, ward->device, on_canary, ward, &error);
    if (ward->canary)
        return;
    ward->canary_result = CANARY_FAILED;
    ward->canary_reason = mem_printf("Its canary cannot start: %s.", error.message);
    ward_ask_sensor(ward, activity);
}

/* ---- Readings ---- */

static void follow_sensor_problem(struct device_monitor *ward)
{
    const char *problem = sensor_problem(ward->sensor);
    if ((problem != NULL) == ward->told_sensor_problem)
        return;
    ward->told_sensor_problem = problem != NULL;
    if (problem) {
        log_warning("the sensor of %s %s, so its canary alone judges it", name_of(ward), problem);
        health_doubt(&ward->health, clock_monotonic());
        ward_tell_changes(ward);
    } else {
        log_info("the sensor of %s works again", name_of(ward));
    }
    ward->settings->changed(ward->health.state, ward->settings->context);
}

/* A module that is reloaded is a new folder. Only NVIDIA's has faults that wait for that. */
static void follow_driver_load(struct device_monitor *ward)
{
    struct stat module;
    const char *version = json_get_text_or(json_object_get(ward->device, "attrs"), "driver", "");
    char *load = mem_printf("%s %ju", version,
                            stat("/sys/module/nvidia", &module) ? 0 : (uintmax_t)module.st_ino);
    if (!text_equal(load, ward->driver_load))
        health_note_reload(&ward->health);
    free(ward->driver_load);
    ward->driver_load = load;
}

static void after_look(struct device_monitor *ward, const json_t *reading)
{
    int64_t now = clock_monotonic();
    bool wants_canary = !ward_fence_if_stuck(ward) &&
                        health_take_reading(&ward->health, reading, now) &&
                        now >= ward->health.canary_due;
    if (wants_canary)
        ward_start_canary(ward, TESTING);
    else
        ward_go_idle(ward);
}

static void on_reading(const json_t *reading, void *context)
{
    struct device_monitor *ward = context;
    json_decref(ward->readings);
    ward->readings = json_incref((json_t *)reading);
    follow_sensor_problem(ward);
    if (ward->activity == LOOKING || ward->activity == ADMITTING)
        follow_driver_load(ward);
    if (ward->activity == TESTING || ward->activity == CONFIRMING)
        health_take_canary(&ward->health, ward->canary_result, ward->canary_reason, reading,
                           clock_monotonic());

    if (ward->activity == LOOKING)
        after_look(ward, reading);
    else if (ward->activity >= ADMITTING)
        stay_take_reading(ward, reading);
    else
        ward_go_idle(ward);
}

static void on_timer(void *context)
{
    struct device_monitor *ward = context;
    ward_ask_sensor(ward, ward->activity == IDLE ? LOOKING : ward->activity);
}

/* ---- From outside ---- */

/* The change outdates any check that is under way. */
static void reconsider(struct device_monitor *ward)
{
    if (ward->activity < ADMITTING)
        ward_go_idle(ward);
    else
        ward_tell_changes(ward);
}

void ward_update(struct device_monitor *ward, json_t *device)
{
    if (json_equal(device, ward->device))
        return;
    json_decref(ward->device);
    ward->device = json_incref(device);
    ward->sensor_outdated = true;
    health_doubt(&ward->health, clock_monotonic());
    reconsider(ward);
}

void ward_obey(struct device_monitor *ward, const json_t *orders)
{
    bool resting = json_get_bool(orders, "resting");
    int64_t resumes = json_get_int(orders, "resumes");
    bool resumed = ward->resumes >= 0 && resumes != ward->resumes;
    bool changed = resting != ward->resting || resumes != ward->resumes;
    if (resumed)
        health_pardon(&ward->health, clock_monotonic());
    else if (ward->resting && !resting)
        health_doubt(&ward->health, clock_monotonic());
    ward->resting = resting;
    ward->resumes = resumes;
    if (changed)
        reconsider(ward);
}

json_t *ward_describe(const struct device_monitor *ward)
{
    static const char *const shown[] = {"memory_used", "memory_total", "temperature",
                                        "busy_percent", "ecc_errors"};
    json_t *readings = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
        json_object_set(readings, shown[i], json_object_get(ward->readings, shown[i]));
    json_set_text(readings, "sensor_problem", sensor_problem(ward->sensor));

    json_t *json = json_object();
    json_set_text(json, "state", HEALTH_STATE_NAMES[ward->health.state]);
    json_set_text(json, "reason", ward->health.reason);
    if (json_object_size(readings))
        json_object_set(json, "readings", readings);
    json_decref(readings);
    return json;
}

/* ---- Lifetime ---- */

struct device_monitor *ward_open(const struct ward_settings *settings, json_t *device)
{
    struct device_monitor *ward = mem_alloc(sizeof(*ward));
    *ward = (struct device_monitor){settings, json_incref(device), .resting = true, .resumes = -1};
    ward->chart = chart_open(settings->chart_folder, ward_key(ward));
    ward->timer = timer_open(settings->loop, on_timer, ward);
    ward->sensor = sensor_open(settings, device, on_reading, ward);
    health_start(&ward->health, &settings->policy, clock_monotonic());
    restore_health(ward);
    ward_go_idle(ward);
    return ward;
}

const char *ward_key(const struct device_monitor *ward)
{
    return json_get_text(ward->device, "key");
}

void ward_close(struct device_monitor *ward)
{
    process_cancel(ward->canary);
    sensor_close(ward->sensor);
    timer_close(&ward->timer);
    chart_close(ward->chart);
    health_free(&ward->health);
    json_decref(ward->device);
    json_decref(ward->readings);
    free(ward->driver_load);
    free(ward->told_reason);
    free(ward->canary_reason);
    free(ward);
}
