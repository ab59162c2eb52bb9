/*
 * Apple's GPUs, through the Objective-C runtime, so that no SDK or Objective-C compiler is needed.
 * The libraries are opened without a look for their files, which macOS keeps in a cache alone.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "agent/devices/backends/backend.h"
#include "agent/os/dynamic_library.h"
#include "common/util/text.h"

#define RUNTIME "/usr/lib/libobjc.A.dylib"
#define CORE_GRAPHICS "/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics"

struct metal {
    void *(*all_devices)(void);
    void *(*default_device)(void);
    void *(*selector)(const char *name);
    void *(*push_pool)(void);
    void (*pop_pool)(void *pool);
    /* objc_msgSend must be called through the exact type of each method. */
    void *(*send_for_pointer)(void *receiver, void *selector);
    uint64_t (*send_for_number)(void *receiver, void *selector);
    void *(*send_index)(void *receiver, void *selector, unsigned long index);
    signed char (*send_selector)(void *receiver, void *selector, void *argument);
};

#define METAL(member) offsetof(struct metal, member)
static const struct library_symbol METAL_SYMBOLS[] = {
    {"MTLCopyAllDevices", METAL(all_devices)},
    {"MTLCreateSystemDefaultDevice", METAL(default_device)},
    {0},
};

static const struct library_symbol RUNTIME_SYMBOLS[] = {
    {"sel_registerName", METAL(selector)},        {"objc_autoreleasePoolPush", METAL(push_pool)},
    {"objc_autoreleasePoolPop", METAL(pop_pool)}, {"objc_msgSend", METAL(send_for_pointer)},
    {"objc_msgSend", METAL(send_for_number)},     {"objc_msgSend", METAL(send_index)},
    {"objc_msgSend", METAL(send_selector)},       {0},
};

static void *ask_pointer(const struct metal *metal, void *receiver, const char *method)
{
    return metal->send_for_pointer(receiver, metal->selector(method));
}

/* Zero where the receiver lacks the method, for which it would otherwise end the process. */
static uint64_t ask_number(const struct metal *metal, void *receiver, const char *method)
{
    void *selector = metal->selector(method);
    if (!metal->send_selector(receiver, metal->selector("respondsToSelector:"), selector))
        return 0;
    return metal->send_for_number(receiver, selector);
}

/* Metal's drivers come with the system, and have no version of their own. */
static void add_system_version(json_t *attrs)
{
    char version[32] = "";
#ifdef __APPLE__
    size_t size = sizeof(version) - 1;
    sysctlbyname("kern.osproductversion", version, &size, NULL, 0);
#endif
    json_set_text(attrs, "driver", *version ? version : NULL);
}

static void add_device(const struct metal *metal, void *device, json_t *views)
{
    static const char *const vendors[] = {"apple", "amd", "intel", "nvidia"};
    const char *name = ask_pointer(metal, ask_pointer(metal, device, "name"), "UTF8String");
    bool is_virtual = name && strcasestr(name, "paravirtual");
    json_t *attrs = json_pack("{s:s}", "type", is_virtual ? "emulated" : "gpu");
    json_set_text(attrs, "model", name);
    for (size_t i = 0; name && i < ARRAY_SIZE(vendors); i++) {
        if (strcasestr(name, vendors[i]))
            json_set_text(attrs, "vendor", vendors[i]);
    }
    /* Metal has no doubles on any GPU, but OpenCL has on some that are not Apple's own. */
    if (text_equal(json_get_text(attrs, "vendor"), "apple"))
        json_set_bool(attrs, "fp64", false);
    uint64_t memory = ask_number(metal, device, "recommendedMaxWorkingSetSize");
    if (memory)
        json_set_int(attrs, "memory", (int64_t)memory);
    add_system_version(attrs);
    /* Not its registryID, which a reboot may change. */
    json_array_append_new(views,
                          json_pack("{s:o,s:o}", "identity",
                                    json_sprintf("%zu", json_array_size(views)), "attrs", attrs));
}

/* Under ssh or launchd there may be a list and no default device; in a sandbox, the reverse. */
static void add_devices(const struct metal *metal, json_t *views)
{
    void *list = metal->all_devices();
    uint64_t count = ask_number(metal, list, "count");
    for (unsigned long i = 0; i < count; i++)
        add_device(metal, metal->send_index(list, metal->selector("objectAtIndex:"), i), views);
    if (count)
        return;
    struct error tried;
    dynamic_library_open(CORE_GRAPHICS, &tried); /* without which there is never a default */
    void *device = metal->default_device();
    if (device)
        add_device(metal, device, views);
}

static bool list_devices(json_t *views, struct error *error)
{
    struct metal metal;
    void *framework = dynamic_library_open(METAL_BACKEND.library, error);
    if (!framework)
        return error->code == ERROR_NOT_FOUND;
    void *runtime = dynamic_library_open(RUNTIME, error);
    if (!runtime || !dynamic_library_bind(framework, METAL_SYMBOLS, &metal, error) ||
        !dynamic_library_bind(runtime, RUNTIME_SYMBOLS, &metal, error))
        return false;
    void *pool = metal.push_pool();
    add_devices(&metal, views);
    metal.pop_pool(pool);
    return json_array_size(views) ||
           error_set(error, ERROR_SYSTEM,
                     "Metal shows no device, as in a sandbox or a virtual machine without "
                     "graphics; run the agent outside it");
}

const struct backend METAL_BACKEND = {"metal", "/System/Library/Frameworks/Metal.framework/Metal",
                                      list_devices};
