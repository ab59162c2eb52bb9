/*
 * Watches one device from outside its jobs. An inventory device that can be watched has
 * "sensor": {"name", "identity"}; `ci-probe sense NAME IDENTITY` opens it, prints a reading for
 * each newline on its standard input, and exits at the end of that.
 *
 * A reading is one line of JSON. What is unknown or denied is left out, and is never a fault.
 *
 *   memory_used, memory_total  bytes; left out where the host or a sibling shares the memory
 *   temperature                degrees Celsius
 *   processes                  how many compute on it
 *   busy_percent
 *   ecc_errors                 uncorrected, since the driver was loaded
 *   events                     a sentence for each kind of harmless Xid since the last reading
 *   fault                      a sentence with cause and remedy, if the hardware is at fault
 *   xid                        if that fault is an Xid, which no sensor opened later will know of
 *   gone                       true if the device is no longer there
 */
#pragma once

#include "common/util/json.h"

struct sensor {
    const char *name;
    /* The result lasts as long as the process. NULL if there is nothing to read. */
    void *(*open)(const char *identity);
    void (*read)(void *opened, json_t *reading);
};

extern const struct sensor NVML_SENSOR;
extern const struct sensor AMDGPU_SENSOR;
