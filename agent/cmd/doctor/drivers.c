/* What the probes and the canaries say, as the agent would hear it. */
#include <stdlib.h>
#include <string.h>

#include "agent/cmd/doctor/checks.h"
#include "agent/devices/inventory.h"
#include "agent/health/canary.h"
#include "agent/os/sysfs.h"
#include "agent/sandbox/mount_ns.h"
#include "agent/os/ownership.h"
#include "common/os/file.h"
#include "common/os/loop.h"
#include "common/os/path.h"
#include "common/protocol/device.h"
#include "common/util/text.h"

#define DRIVERS "drivers"
#define CONFINEMENT "confinement"

static const struct maker {
    const char *pci_id;
    const char *vendor;
    const char *driver;
} MAKERS[] = {
    {"0x10de", "nvidia", "NVIDIA's driver"},
    {"0x1002", "amd", "the amdgpu module and ROCm"},
};

static const json_t *attrs_at(const json_t *devices, size_t index)
{
    return json_object_get(json_array_get(devices, index), "attrs");
}

/* Returns how many there were. */
static size_t add_problems(struct checkup *checkup, const json_t *inventory, const char *check)
{
    const json_t *problems = json_object_get(inventory, "problems");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const char *message = json_get_text(json_array_get(problems, i), "message");
        if (!text_equal(check, strstr(message, INVENTORY_LEAK) ? CONFINEMENT : DRIVERS))
            continue;
        checkup_fault(checkup, check, message, "reinstall the driver, or check the kernel's log");
        count++;
    }
    return count;
}

/* ---- Cards that no driver offers ---- */

static bool has_vendor(const json_t *devices, const char *vendor)
{
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *attrs = attrs_at(devices, i);
        if (device_is_hardware(attrs) && text_equal(json_get_text(attrs, "vendor"), vendor))
            return true;
    }
    return false;
}

/* Class 03 is for displays and 3D, and 12 for accelerators. */
static bool is_card_of(const char *address, const struct maker *maker)
{
    struct path folder = path_in(SYSFS_PCI_DEVICES, address);
    char *class = sysfs_text(folder.text, "class");
    char *vendor = sysfs_text(folder.text, "vendor");
    bool is_card = class && (text_starts_with(class, "0x03") || text_starts_with(class, "0x12")) &&
                   text_equal(vendor, maker->pci_id);
    free(class);
    free(vendor);
    return is_card;
}

/* A warning, since a mask or a cgroup may hide it on purpose. */
static void look_for_unused_card(struct checkup *checkup, const json_t *devices,
                                 const struct maker *maker)
{
    struct strings addresses = {0};
    if (!has_vendor(devices, maker->vendor))
        file_list(SYSFS_PCI_DEVICES, &addresses, &(struct error){0});
    for (size_t i = 0; i < addresses.count; i++) {
        if (is_card_of(addresses.items[i], maker))
            checkup_add(checkup, DRIVERS, CHECKUP_WARNING,
                        "no driver offers the %s card at %s; install %s, or check that no mask "
                        "hides it",
                        maker->vendor, addresses.items[i], maker->driver);
    }
    strings_free(&addresses);
}

/* ---- Canaries ---- */

struct visit {
    struct checkup *checkup;
    const char *name;
};

static void on_canary(const struct process_result *result, void *context)
{
    static const struct {
        enum checkup_status status;
        const char *remedy;
    } meanings[] = {
        [CANARY_PASSED] = {CHECKUP_OK},
        [CANARY_FAILED] = {CHECKUP_FAULT, "'ci-agent selftest' tells more; check the kernel's log, "
                                          "and reset the device or reinstall its driver"},
        [CANARY_NO_MEMORY] = {CHECKUP_WARNING, "unless a job is running there, end what holds it"},
        [CANARY_IMPOSSIBLE] = {CHECKUP_WARNING,
                               "install an OpenCL driver that can compile kernels for it"},
    };
    const struct visit *visit = context;
    char *reason;
    enum canary_result verdict = canary_judge(result, &reason);
    const char *remedy = strstr(reason, "; ") ? NULL : meanings[verdict].remedy;
    int length = (int)strlen(reason) - text_ends_with(reason, ".");
    checkup_add(visit->checkup, DRIVERS, meanings[verdict].status, "%s: %.*s%s%s", visit->name,
                length, reason, remedy ? "; " : "", remedy ? remedy : "");
    free(reason);
}

static void run_canary(struct checkup *checkup, struct local *local, const json_t *device,
                       int64_t timeout)
{
    struct path folder = path_in(local->scratch, "canary");
    struct ward_settings settings = {&local->loop, &local->helpers, folder.text,
                                     .canary_timeout = timeout};
    struct visit visit = {checkup, device_name(json_object_get(device, "attrs"))};
    struct error error;
    if (ownership_set_dir(folder.text, local->helpers.user, &error) &&
        canary_start(&settings, device, on_canary, &visit, &error))
        loop_drain(&local->loop);
    else
        checkup_fault(checkup, DRIVERS, error.message, "set TMPDIR to a folder with room");
}

void doctor_check_drivers(struct checkup *checkup, struct local *local, int64_t canary_timeout)
{
    const json_t *devices = json_object_get(local->inventory, "devices");
    size_t count = add_problems(checkup, local->inventory, DRIVERS);
    for (size_t i = 0; i < json_array_size(devices); i++) {
        if (text_equal(json_get_text(attrs_at(devices, i), "type"), "host"))
            continue;
        run_canary(checkup, local, json_array_get(devices, i), canary_timeout);
        count++;
    }
    for (size_t i = 0; i < ARRAY_SIZE(MAKERS); i++)
        look_for_unused_card(checkup, devices, &MAKERS[i]);
    if (!count)
        checkup_add(checkup, DRIVERS, CHECKUP_WARNING,
                    "no driver offers a device, so only jobs for the host can run here; install a "
                    "driver, or give this command the agent's driver settings");
}

void doctor_check_confinement(struct checkup *checkup, const struct local *local)
{
    if (!add_problems(checkup, local->inventory, CONFINEMENT))
        checkup_add(checkup, CONFINEMENT, CHECKUP_OK, "no driver shows a job another's device");
    if (mount_ns_is_possible(local->helpers.user))
        checkup_add(checkup, CONFINEMENT, CHECKUP_OK, "a job can have its own view of the files");
    else
        checkup_add(checkup, CONFINEMENT, CHECKUP_WARNING,
                    "there are no mount namespaces, so suites with 'workspace' fail here and "
                    "caches are not hidden from untrusted jobs; on Linux, allow the agent %s (see "
                    "docs/files.md)",
                    local->helpers.user ? "CAP_SYS_ADMIN" : "unprivileged user namespaces");
}
