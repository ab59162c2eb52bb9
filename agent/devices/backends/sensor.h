/*
 * A sensor observes one device from outside the jobs that run on it. A driver view names the sensor
 * and the identity to open it with. `ci-probe sense NAME IDENTITY` opens the sensor, prints one
 * line of JSON for each newline on its standard input, and exits at the end of that input.
 */
#pragma once

#include "agent/devices/sensor_reading.h"

struct sensor {
    const char *name;
    /* Returns a handle that lasts until the process exits, or NULL if there is nothing to read. */
    void *(*open)(const char *identity);
    /* Fills in what it can of a zeroed reading. */
    void (*read)(void *handle, struct sensor_reading *reading);
};
