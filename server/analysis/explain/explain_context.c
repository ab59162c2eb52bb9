#include "server/analysis/explain/explain_context.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/protocol/device.h"
#include "server/db/queries/lookups.h"

#define LISTING_LIMIT 1000

bool explain_includes(const struct explain_context *context, const struct job_result *job_result)
{
    return !context->job_id || context->job_id == job_result->job_id;
}

void explain_add_to_listing(struct explain_context *context, enum listing_name name,
                            const struct job_result *job_result, int64_t test_id)
{
    struct listing *listing = &context->listings[name];
    json_t *entry = map_get_id(&listing->by_test, test_id);
    if (!entry && listing->by_test.count < LISTING_LIMIT) {
        entry = lookup_test(context->db, test_id);
        json_object_del(entry, "project");
        json_object_set_new(entry, "devices", json_array());
        json_array_append_new(listing->entries, entry);
    }
    /* Beyond the limit, a test is only counted. */
    map_put_id(&listing->by_test, test_id, entry ? entry : json_null());
    json_t *devices = json_object_get(entry, "devices");
    if (devices)
        json_array_append_new(devices, json_integer(job_result->device_id));
}

json_t *explain_object_keys(json_t *object)
{
    json_t *keys = json_array(), *value;
    const char *key;
    json_object_foreach (object, key, value)
        json_array_append_new(keys, json_text(key));
    return keys;
}

void explain_add_note(json_t *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = mem_vprintf(format, arguments);
    va_end(arguments);
    if (!json_object_get(finding, "notes"))
        json_object_set_new(finding, "notes", json_array());
    json_array_append_new(json_object_get(finding, "notes"), json_text(note));
    free(note);
}

void explain_format_device(const struct job_result *job_result, struct buffer *out)
{
    buffer_printf(out, "#%" PRId64 " %s", job_result->device_id, device_name(job_result->attrs));
}
