#include "common/protocol/device_health.h"

#include "common/util/text.h"

const char *const HEALTH_STATE_NAMES[] = {"fit", "checking", "held", "sick", NULL};

static void set_reading(json_t *json, const char *name, struct reported_value reading)
{
    if (reading.known)
        json_set_int(json, name, reading.value);
}

static struct reported_value get_reading(const json_t *json, const char *name)
{
    const json_t *value = json_object_get(json, name);
    return (struct reported_value){json_is_integer(value), json_integer_value(value)};
}

json_t *device_readings_to_json(const struct device_readings *readings, const char *sensor_problem)
{
    json_t *json = json_object();
    set_reading(json, "memory_used", readings->memory_used);
    set_reading(json, "memory_total", readings->memory_total);
    set_reading(json, "temperature", readings->temperature);
    set_reading(json, "busy_percent", readings->busy_percent);
    set_reading(json, "ecc_errors", readings->ecc_errors);
    json_set_text(json, "sensor_problem", sensor_problem);
    if (json_object_size(json))
        return json;
    json_decref(json);
    return NULL;
}

json_t *device_health_to_json(const struct device_health *health)
{
    json_t *json = json_object();
    json_set_text(json, "state", HEALTH_STATE_NAMES[health->state]);
    json_set_text(json, "reason", health->reason);
    json_object_set_new(json, "readings",
                        device_readings_to_json(&health->readings, health->sensor_problem));
    return json;
}

struct device_health device_health_from_json(const char *key, const json_t *json)
{
    int state = text_index(HEALTH_STATE_NAMES, json_get_text(json, "state"));
    const json_t *readings = json_object_get(json, "readings");
    return (struct device_health){
        .key = key,
        /* A newer agent may report a state that is unknown here. It is safest to send no jobs. */
        .state = state < 0 ? HEALTH_UNAVAILABLE : (enum health_state)state,
        .reason = json_get_text(json, "reason"),
        .readings.memory_used = get_reading(readings, "memory_used"),
        .readings.memory_total = get_reading(readings, "memory_total"),
        .readings.temperature = get_reading(readings, "temperature"),
        .readings.busy_percent = get_reading(readings, "busy_percent"),
        .readings.ecc_errors = get_reading(readings, "ecc_errors"),
        .sensor_problem = json_get_text(readings, "sensor_problem"),
    };
}
