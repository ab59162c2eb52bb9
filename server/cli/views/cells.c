#include "server/cli/views/cells.h"

#include <inttypes.h>

#include "common/protocol/device.h"
#include "common/util/text.h"
#include "common/util/units.h"

void cell_add_text(struct table *table, const json_t *json, const char *key)
{
    table_add(table, STYLE_PLAIN, "%s", json_get_text_or(json, key, "-"));
}

void cell_add_int(struct table *table, const json_t *json, const char *key)
{
    table_add(table, STYLE_PLAIN, "%" PRId64, json_get_int(json, key));
}

void cell_add_time(struct table *table, const json_t *json, const char *key)
{
    int64_t time = json_get_int(json, key);
    table_add(table, STYLE_DIM, "%s", time ? units_time(time).text : "-");
}

void cell_add_device(struct table *table, const json_t *device)
{
    table_add(table, STYLE_PLAIN, "#%" PRId64 " %s", json_get_int(device, "id"),
              device_name(json_object_get(device, "attrs")));
}

void cell_add_host(struct table *table, const json_t *device)
{
    cell_add_text(table, json_object_get(device, "attrs"), "host");
}

void cell_add_status(struct table *table, const json_t *result)
{
    static const char *const qualifiers[] = {"expected", "collateral", "flake", "stale"};
    const char *status = json_get_text_or(result, "status", "-"), *qualifier = NULL;
    for (size_t i = 0; !qualifier && i < ARRAY_SIZE(qualifiers); i++)
        qualifier = json_get_bool(result, qualifiers[i]) && !text_equal(status, "flaky")
                        ? qualifiers[i]
                        : NULL;
    enum style style = text_equal(status, "passed")                                    ? STYLE_GOOD
                       : text_equal(status, "failed") || text_equal(status, "crashed") ? STYLE_BAD
                       : text_equal(status, "-")                                       ? STYLE_DIM
                                                 : STYLE_WARNING;
    if (qualifier)
        table_add(table, style, "%s (%s)", status, qualifier);
    else
        table_add(table, style, "%s", status);
}

void cell_add_duration(struct table *table, const json_t *json, const char *key)
{
    int64_t microseconds = json_get_int(json, key);
    if (!json_object_get(json, key))
        table_add(table, STYLE_DIM, "-");
    else
        table_add(table, STYLE_PLAIN, "%s",
                  microseconds < 1000 ? "<1ms" : units_duration(microseconds / 1000).text);
}

void cells_print(struct table *table, const char *if_empty)
{
    if (table->cells.count)
        table_print(table);
    else
        puts(if_empty);
}
