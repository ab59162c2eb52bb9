/*
 * The sensor of an AMD GPU, from the amdgpu driver's files. Its identity is the card's PCI address,
 * followed by "/apu" or "/partition" where some of what those files count is not the device's own.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/sensor.h"
#include "agent/os/sysfs.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

struct watched {
    char *folder;
    bool owns_memory;
    bool owns_engines;
};

static void *open_sensor(const char *identity)
{
    const char *sharing = identity + strcspn(identity, "/");
    struct watched *watched = mem_alloc(sizeof(*watched));
    *watched = (struct watched){
        .folder = mem_printf("%s/%.*s", SYSFS_PCI_DEVICES, (int)(sharing - identity), identity),
        .owns_memory = !*sharing,
        .owns_engines = !text_equal(sharing, "/partition"),
    };
    return watched;
}

static void copy_number(const char *folder, const char *name, json_t *reading, const char *field)
{
    int64_t number;
    if (sysfs_number(folder, name, &number) && number >= 0)
        json_set_int(reading, field, number);
}

/* The first is the edge's; some cards have only the second, the junction's. */
static void read_temperature(const char *folder, json_t *reading)
{
    struct path monitors = path_in(folder, "hwmon");
    struct strings names = {0};
    struct error unknown;
    if (file_list(monitors.text, &names, &unknown) && names.count) {
        struct path monitor = path_in(monitors.text, names.items[0]);
        int64_t millidegrees;
        if (sysfs_number(monitor.text, "temp1_input", &millidegrees) ||
            sysfs_number(monitor.text, "temp2_input", &millidegrees))
            json_set_int(reading, "temperature", (millidegrees + 500) / 1000);
    }
    strings_free(&names);
}

/* A file for each block of the chip, with the lines "ue: N" and "ce: N". */
static void read_errors(const char *folder, json_t *reading)
{
    struct path ras = path_in(folder, "ras");
    struct strings names = {0};
    struct error unknown;
    uint64_t errors = 0;
    bool known = false;
    file_list(ras.text, &names, &unknown);
    for (size_t i = 0; i < names.count; i++) {
        char *counts = text_ends_with(names.items[i], "_err_count")
                           ? sysfs_text(ras.text, names.items[i])
                           : NULL;
        known |= counts && strstr(counts, "ue: ");
        errors += sysfs_property(counts, "ue:");
        free(counts);
    }
    strings_free(&names);
    if (known)
        json_set_int(reading, "ecc_errors", (int64_t)errors);
    if (errors)
        json_object_set_new(reading, "fault",
                            json_sprintf("The card has had %" PRIu64 " uncorrected ECC error%s; "
                                         "reboot, and replace it if more come.",
                                         errors, errors == 1 ? "" : "s"));
}

static void read_sensor(void *opened, json_t *reading)
{
    const struct watched *watched = opened;
    if (!file_is_dir(watched->folder) && file_is_dir(SYSFS_PCI_DEVICES)) {
        json_set_bool(reading, "gone", true);
        json_set_text(reading, "fault",
                      "The card is no longer on the bus; reboot, and check its power and seating.");
        return;
    }
    if (watched->owns_memory) {
        copy_number(watched->folder, "mem_info_vram_used", reading, "memory_used");
        copy_number(watched->folder, "mem_info_vram_total", reading, "memory_total");
    }
    if (watched->owns_engines)
        copy_number(watched->folder, "gpu_busy_percent", reading, "busy_percent");
    read_temperature(watched->folder, reading);
    read_errors(watched->folder, reading);
}

const struct sensor AMDGPU_SENSOR = {"amdgpu", open_sensor, read_sensor};
