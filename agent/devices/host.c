#include "agent/devices/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <uv.h>

#include "common/util/text.h"

json_t *host_platform(void)
{
    struct utsname system = {0};
    uname(&system);
    const char *os = text_equal(system.sysname, "Darwin") ? "macos" : text_lower(system.sysname);
    const char *cpu = text_equal(system.machine, "arm64") ? "aarch64" : system.machine;

    json_t *attrs = json_object();
    json_set_text(attrs, "os", os);
    json_set_text(attrs, "cpu", cpu);
    json_object_set_new(attrs, "platform", json_sprintf("%s-%s", os, cpu));
    json_set_text(attrs, "endian", __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little");
    return attrs;
}

json_t *host_device(int64_t slots)
{
    json_t *attrs = json_pack("{s:s,s:[]}", "type", "host", "api");
    uv_cpu_info_t *processors;
    int count;
    if (uv_cpu_info(&processors, &count) == 0) {
        const char *raw = count && processors[0].model ? processors[0].model : "";
        char *model = text_trimmed(raw, strlen(raw));
        json_set_text(attrs, "model", *model && !text_equal(model, "unknown") ? model : NULL);
        free(model);
        uv_free_cpu_info(processors, count);
    }
    uint64_t memory = uv_get_total_memory();
    if (memory)
        json_set_int(attrs, "memory", (int64_t)memory);
    return json_pack("{s:s,s:I,s:o}", "key", "host", "slots", (json_int_t)slots, "attrs", attrs);
}

char *host_name(void)
{
    struct utsname system = {0};
    uname(&system);
    return mem_strdup(*system.nodename ? system.nodename : "localhost");
}
