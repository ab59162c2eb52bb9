/* A device's health and sensor readings, as its agent reports them in each poll. */
#pragma once

#include "common/util/json.h"

enum health_state {
    HEALTH_OK,
    HEALTH_CHECKING,    /* it waits for the result of a health check */
    HEALTH_UNAVAILABLE, /* another process uses its memory, or its host is low on disk */
    HEALTH_QUARANTINED,
};
/* The names on the wire and in the database. The list ends with NULL. */
extern const char *const HEALTH_STATE_NAMES[];

/* A sensor may not support every reading. A zeroed struct is an unknown value. */
struct reported_value {
    bool known;
    int64_t value;
};

struct device_readings {
    struct reported_value memory_used;  /* bytes */
    struct reported_value memory_total; /* bytes */
    struct reported_value temperature;  /* degrees Celsius */
    struct reported_value busy_percent;
    struct reported_value ecc_errors;
};

/* The strings are borrowed. */
struct device_health {
    const char *key; /* identifies the device */
    enum health_state state;
    const char *reason; /* may be NULL */
    struct device_readings readings;
    const char *sensor_problem; /* why the sensor gives no readings; NULL if it works */
};

/* Returns an object of the known readings and the sensor's problem, or NULL if there are none. */
json_t *device_readings_to_json(const struct device_readings *readings, const char *sensor_problem);

/* The JSON form is {"state", "reason", "readings"}. It does not include the key. */
json_t *device_health_to_json(const struct device_health *health);
/* The result borrows from key and json. */
struct device_health device_health_from_json(const char *key, const json_t *json);
