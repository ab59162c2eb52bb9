#include "agent/health/health_state_file.h"

#include <stdlib.h>
#include <string.h>

#include "agent/os/boot_id.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/json.h"
#include "common/util/text.h"

struct chart {
    char *folder;
    char *path;
    json_t *json;
};

struct chart *chart_open(const char *folder, const char *key)
{
    struct error absent;
    struct chart *chart = mem_alloc(sizeof(*chart));
    chart->folder = mem_strdup(folder);
    chart->path = path_join(folder, digest_of(key, strlen(key)).hex);
    chart->json = json_read_file(chart->path, &absent);

    char *boot = boot_id();
    if (!boot || !text_equal(boot, json_get_text(chart->json, "boot"))) {
        json_decref(chart->json);
        chart->json = json_object();
        json_set_text(chart->json, "device", key);
        json_set_text(chart->json, "boot", boot);
    }
    free(boot);
    return chart;
}

const json_t *chart_get(const struct chart *chart, const char *name)
{
    return json_object_get(chart->json, name);
}

void chart_put(struct chart *chart, const char *name, json_t *section)
{
    const json_t *before = chart_get(chart, name);
    if (before == section || json_equal(before, section)) {
        json_decref(section);
        return;
    }
    if (section)
        json_object_set_new(chart->json, name, section);
    else
        json_object_del(chart->json, name);

    /* Not synced: what would lose it would void it. */
    struct error error;
    if (!file_make_dirs(chart->folder, &error) ||
        !json_write_file(chart->path, chart->json, &error))
        log_warning("%s; a restart would forget a device's health", error.message);
}

void chart_close(struct chart *chart)
{
    json_decref(chart->json);
    free(chart->folder);
    free(chart->path);
    free(chart);
}
