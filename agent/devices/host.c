#include "agent/devices/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <uv.h>

#include "common/util/text.h"

void host_set_platform(struct attributes *attrs)
{
    struct utsname system = {0};
    uname(&system);
    const char *os = text_equal(system.sysname, "Darwin") ? "macos" : text_lower(system.sysname);
    const char *cpu = text_equal(system.machine, "arm64") ? "aarch64" : system.machine;

    char *platform = mem_printf("%s-%s", os, cpu);
    attributes_set_text(attrs, "os", os);
    attributes_set_text(attrs, "cpu", cpu);
    attributes_set_text(attrs, "platform", platform);
    attributes_set_text(attrs, "endian", __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little");
    free(platform);
}

struct local_device *host_device(int64_t slots)
{
    struct local_device *device = local_device_new();
    struct attributes *attrs = &device->attrs;
    device->key = mem_strdup("host");
    device->slots = slots;
    attributes_set_text(attrs, "type", "host");
    attributes_set_list(attrs, "api", &(struct strings){0});
    uv_cpu_info_t *cpus;
    int count;
    if (uv_cpu_info(&cpus, &count) == 0) {
        const char *raw = count && cpus[0].model ? cpus[0].model : "";
        char *model = text_trimmed(raw, strlen(raw));
        attributes_set_text(attrs, "model", *model && !text_equal(model, "unknown") ? model : NULL);
        free(model);
        uv_free_cpu_info(cpus, count);
    }
    uint64_t memory = uv_get_total_memory();
    if (memory)
        attributes_set_integer(attrs, "memory", (int64_t)memory);
    return device;
}

char *host_name(void)
{
    struct utsname system = {0};
    uname(&system);
    return mem_strdup(*system.nodename ? system.nodename : "localhost");
}
