#include "agent/devices/backends/cuda/driver.h"

#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/backend.h"
#include "agent/devices/backends/uuid.h"
#include "agent/os/dynamic_library.h"
#include "common/os/file.h"
#include "common/util/text.h"

/* The suffixes matter: the bare names of the memory calls take 32-bit sizes. */
#define LISTING(member) offsetof(struct cuda, member)
static const struct library_symbol LISTING_SYMBOLS[] = {
    {"cuInit", LISTING(init)},
    {"cuDriverGetVersion", LISTING(driver_version), .optional = true},
    {"cuDeviceGetCount", LISTING(device_count)},
    {"cuDeviceGet", LISTING(device_get)},
    {"cuDeviceGetName", LISTING(device_name)},
    {"cuDeviceGetAttribute", LISTING(device_attribute), .optional = true},
    {"cuDeviceTotalMem_v2", LISTING(device_memory), .optional = true},
    {"cuDeviceGetUuid", LISTING(device_uuid), .optional = true},
    {"cuDeviceGetUuid_v2", LISTING(device_uuid), .optional = true}, /* tells MIG slices apart */
    {"cuDeviceGetPCIBusId", LISTING(device_pci), .optional = true},
    {0},
};

/* Our own words, since cuGetErrorName fails just when the driver does. */
static const struct {
    int code;
    const char *meaning;
} RESULTS[] = {
    {2, "the device is out of memory; find what holds it with nvidia-smi"},
    {34, "libcuda is the toolkit's stub; install the driver, or take stubs/ off the library path"},
    {46, "the device is busy or unavailable; check its compute mode"},
    {100, "there is no device"},
    {101, "a device is named that is not there; check CUDA_VISIBLE_DEVICES"},
    {209, "no code fits this device"},
    {214, "the device has an uncorrectable ECC error; reset or replace it"},
    {218, "the PTX did not compile"},
    {221, "the PTX compiler's library is missing; reinstall the driver"},
    {222, "the PTX is newer than the driver; upgrade the driver"},
    {304, "a call to the system failed; check that no sandbox keeps this user from /dev/nvidia*"},
    {700, "a kernel used an illegal address"},
    {719, "a kernel failed on the device"},
    {802, "the system is not ready; start Fabric Manager"},
    {803, "the kernel module and libcuda are of different versions; reboot or reload the module"},
    {804, "this device does not support the forward-compatibility libcuda; remove it"},
    {805, "the MPS daemon does not answer; start it, or unset CUDA_MPS_PIPE_DIRECTORY"},
    {999, "an unknown fault; check /dev/nvidia-uvm, or reload the driver after a suspend"},
};

bool cuda_check(CUresult result, const char *call, struct error *error)
{
    if (result == 0)
        return true;
    const char *meaning = "see that code in cuda.h";
    for (size_t i = 0; i < ARRAY_SIZE(RESULTS); i++) {
        if (RESULTS[i].code == (int)result)
            meaning = RESULTS[i].meaning;
    }
    return error_set(error, result == CUDA_ERROR_NO_DEVICE ? ERROR_NOT_FOUND : ERROR_SYSTEM,
                     "%s gave error %d: %s", call, (int)result, meaning);
}

bool cuda_open(struct cuda *cuda, struct error *error)
{
    *cuda = (struct cuda){.library = dynamic_library_open(CUDA_BACKEND.library, error)};
    return cuda->library && dynamic_library_bind(cuda->library, LISTING_SYMBOLS, cuda, error) &&
           cuda_check(cuda->init(0), "cuInit", error);
}

static void add_versions(const struct cuda *cuda, CUdevice device, json_t *attrs)
{
    int level = 0, major = 0, minor = 0;
    if (cuda->driver_version && cuda->driver_version(&level) == 0 && level)
        json_object_set_new(attrs, "cuda", json_sprintf("%d.%d", level / 1000, level % 1000 / 10));
    if (cuda->device_attribute &&
        cuda->device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) == 0 &&
        cuda->device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device) == 0) {
        json_object_set_new(attrs, "cc", json_sprintf("%d.%d", major, minor));
        json_object_set_new(attrs, "arch", json_sprintf("sm_%d%d", major, minor));
        json_set_bool(attrs, "fp64", major > 1 || minor >= 3);
    }
    /* The Driver API tells only its CUDA level; the release is the kernel module's. */
    struct error absent;
    char *release = file_read_trimmed("/sys/module/nvidia/version", &absent);
    json_set_text(attrs, "driver", release);
    free(release);
}

static void add_addresses(const struct cuda *cuda, CUdevice device, json_t *attrs)
{
    CUuuid uuid = {{0}};
    char text[UUID_TEXT_SIZE];
    bool is_slice = strstr(json_get_text_or(attrs, "model", ""), " MIG ") != NULL;
    if (cuda->device_uuid && cuda->device_uuid(&uuid, device) == 0 &&
        uuid_format((const unsigned char *)uuid.bytes, text))
        json_object_set_new(attrs, "uuid", json_sprintf("%s-%s", is_slice ? "MIG" : "GPU", text));

    /* The domain may have eight digits; an address of all zeros is an integrated GPU's "none". */
    char address[32] = "";
    if (!cuda->device_pci || cuda->device_pci(address, sizeof(address) - 1, device) != 0 ||
        !address[strspn(address, "0:.")])
        return;
    char *rest;
    unsigned long domain = strtoul(address, &rest, 16);
    json_object_set_new(attrs, "pci", json_sprintf("%04lx%s", domain, text_lower(rest)));
}

static bool add_device(const struct cuda *cuda, int ordinal, json_t *views, struct error *error)
{
    CUdevice device = 0;
    char name[256] = "";
    size_t memory = 0;
    if (!cuda_check(cuda->device_get(&device, ordinal), "cuDeviceGet", error) ||
        !cuda_check(cuda->device_name(name, sizeof(name) - 1, device), "cuDeviceGetName", error))
        return error_prefix(error, "device %d", ordinal);

    json_t *attrs = json_pack("{s:s,s:s}", "type", "gpu", "vendor", "nvidia");
    json_set_text(attrs, "model", name);
    if (cuda->device_memory && cuda->device_memory(&memory, device) == 0 && memory)
        json_set_int(attrs, "memory", (int64_t)memory);
    add_versions(cuda, device, attrs);
    add_addresses(cuda, device, attrs);

    /* An index would name another card after a reboot or under another mask. */
    const char *uuid = json_get_text(attrs, "uuid");
    if (uuid)
        json_array_append_new(views, json_pack("{s:s,s:O}", "identity", uuid, "attrs", attrs));
    else
        error_set(
            error, ERROR_SYSTEM,
            "the driver gives %s no UUID, so no job can be confined to it; upgrade the driver",
            name);
    json_decref(attrs);
    return uuid != NULL;
}

static bool list_devices(json_t *views, struct error *error)
{
    struct cuda cuda;
    int count = 0;
    if (!cuda_open(&cuda, error) ||
        !cuda_check(cuda.device_count(&count), "cuDeviceGetCount", error))
        return error->code == ERROR_NOT_FOUND;
    bool ok = true;
    for (int ordinal = 0; ordinal < count; ordinal++)
        ok &= add_device(&cuda, ordinal, views, error);
    return ok;
}

const struct backend CUDA_BACKEND = {"cuda", "libcuda.so.1", list_devices};
