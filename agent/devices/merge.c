#include "agent/devices/merge.h"

#include <stdlib.h>

#include "agent/devices/device_identity.h"
#include "agent/devices/driver_view.h"
#include "common/util/text.h"

/* The arrays have an entry for each view. */
struct merger {
    const json_t *views;
    size_t count;
    struct marks *marks;
    json_t **owners; /* the view's device */
    json_t *devices;
};

/* ---- Which views are one device ---- */

static bool is_same_card(const struct merger *merger, size_t earlier, size_t later)
{
    const json_t *view = json_array_get(merger->views, later);
    if (json_object_get(view, "same_as"))
        return view_is_paired(view, json_array_get(merger->views, earlier));
    char *const *a = merger->marks[earlier].of;
    char *const *b = merger->marks[later].of;
    if (a[MARK_UUID] && b[MARK_UUID])
        return text_equal(a[MARK_UUID], b[MARK_UUID]);
    return a[MARK_PCI] && text_equal(a[MARK_PCI], b[MARK_PCI]);
}

static json_t *find_owner(const struct merger *merger, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++) {
        if (is_same_card(merger, earlier, index))
            return merger->owners[earlier];
    }
    json_t *device = json_pack("{s:i,s:{s:[]},s:{}}", "slots", 1, "attrs", "api", "views");
    json_array_append_new(merger->devices, device);
    return device;
}

static void add_view(json_t *device, json_t *view)
{
    const char *api = json_get_text_or(view, "api", "");
    json_t *attrs = json_object_get(device, "attrs");
    json_t *views = json_object_get(device, "views");
    /* A job gets one view for each API, so that it counts one device. */
    if (json_object_get(views, api))
        return;
    json_object_set(views, api, view);
    json_array_append_new(json_object_get(attrs, "api"), json_text(api));
    json_object_update_missing(attrs, json_object_get(view, "attrs"));

    json_t *sensor = json_object_get(view, "sensor");
    if (sensor && !json_object_get(device, "sensor"))
        json_object_set(device, "sensor", sensor);
    /* ROCm's runtime, for one, is upgraded apart from the kernel's driver. */
    const char *version = view_attribute(view, "driver");
    if (view_has_api(view, "opencl") && !text_equal(version, json_get_text(attrs, "driver")))
        json_set_text(attrs, "opencl_driver", version);
}

/* ---- Keys and aliases ---- */

static bool is_key_taken(const json_t *devices, const char *key)
{
    for (size_t i = 0; i < json_array_size(devices); i++) {
        if (text_equal(json_get_text(json_array_get(devices, i), "key"), key))
            return true;
    }
    return false;
}

/* A software device's UUID is made up from its driver's version or the like, and does not last. */
static const char *surest_mark(const struct merger *merger, size_t index)
{
    const json_t *view = json_array_get(merger->views, index);
    for (enum mark kind = view_is_software(view) ? MARK_NAME : MARK_UUID; kind <= MARK_NAME;
         kind++) {
        if (merger->marks[index].of[kind])
            return merger->marks[index].of[kind];
    }
    return json_get_text_or(view, "identity", "");
}

/* From a device's first view, which is the most trusted. */
static void set_key(const struct merger *merger, size_t index)
{
    const char *mark = surest_mark(merger, index);
    const char *driver = json_get_text_or(json_array_get(merger->views, index), "driver", "");
    /* Two builds of one driver give the same names to what are, for us, different devices. */
    char *key =
        is_key_taken(merger->devices, mark) ? mem_printf("%s@%s", mark, driver) : mem_strdup(mark);
    json_set_text(merger->owners[index], "key", key);
    free(key);
}

static bool marks_another(const struct merger *merger, const json_t *device, enum mark kind,
                          const char *mark)
{
    for (size_t i = 0; i < merger->count; i++) {
        if (merger->owners[i] != device && text_equal(merger->marks[i].of[kind], mark))
            return true;
    }
    return false;
}

static void set_aliases(const struct merger *merger, json_t *device)
{
    struct strings aliases = {0};
    for (size_t i = 0; i < merger->count; i++) {
        for (enum mark kind = 0; merger->owners[i] == device && kind < MARK_COUNT; kind++) {
            const char *mark = merger->marks[i].of[kind];
            if (mark && !is_key_taken(merger->devices, mark) && !strings_contain(&aliases, mark) &&
                !marks_another(merger, device, kind, mark))
                strings_add(&aliases, mark);
        }
    }
    if (aliases.count)
        json_set_strings(device, "aliases", &aliases);
    strings_free(&aliases);
}

json_t *merge_views(const json_t *views)
{
    size_t count = json_array_size(views);
    struct merger merger = {views, count, marks_find(views), mem_alloc(count * sizeof(json_t *)),
                            json_array()};
    for (size_t i = 0; i < count; i++) {
        merger.owners[i] = find_owner(&merger, i);
        if (!json_object_get(merger.owners[i], "key"))
            set_key(&merger, i);
        add_view(merger.owners[i], json_array_get(views, i));
    }
    for (size_t i = 0; i < json_array_size(merger.devices); i++)
        set_aliases(&merger, json_array_get(merger.devices, i));
    marks_free(merger.marks, count);
    free(merger.owners);
    return merger.devices;
}
