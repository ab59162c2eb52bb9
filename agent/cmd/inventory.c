/* ci-agent inventory: lists this machine's devices. */
#include "agent/cmd/commands.h"
#include "agent/cmd/local_host.h"
#include "common/protocol/device.h"

static void print_table(const json_t *report)
{
    const json_t *devices = json_object_get(report, "devices");
    struct table table = {DEVICE_HEADINGS};
    for (size_t i = 0; i < json_array_size(devices); i++)
        device_add_cells(&table, json_object_get(json_array_get(devices, i), "attrs"));
    table_print(&table);
    device_print_problems(json_object_get(report, "problems"));
}

int inventory_command(bool json, struct error *error)
{
    struct local_host host;
    bool ok = local_host_open(&host, error);
    if (ok) {
        local_host_take_inventory(&host);
        json_t *report = local_host_to_json(&host);
        if (json)
            json_print(report);
        else
            print_table(report);
        json_decref(report);
    }
    local_host_close(&host);
    return ok ? EXIT_PASSED : -1;
}
