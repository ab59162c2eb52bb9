#include "agent/devices/driver_view.h"

#include "common/util/text.h"

const char *view_attribute(const json_t *view, const char *name)
{
    return json_get_text(json_object_get(view, "attrs"), name);
}

bool view_has_api(const json_t *view, const char *api)
{
    return text_equal(json_get_text(view, "api"), api);
}

bool view_is_software(const json_t *view)
{
    const char *type = view_attribute(view, "type");
    return text_equal(type, "cpu") || text_equal(type, "emulated");
}

bool view_is_sibling(const json_t *view, const json_t *other)
{
    return text_equal(json_get_text(view, "driver"), json_get_text(other, "driver"));
}

void view_pair(json_t *view, const json_t *earlier)
{
    json_t *name = json_object();
    json_set_text(name, "api", json_get_text(earlier, "api"));
    json_set_text(name, "identity", json_get_text(earlier, "identity"));
    json_object_set_new(view, "same_as", name);
}

bool view_is_paired(const json_t *view, const json_t *earlier)
{
    const json_t *name = json_object_get(view, "same_as");
    return name && view_has_api(earlier, json_get_text(name, "api")) &&
           text_equal(json_get_text(earlier, "identity"), json_get_text(name, "identity"));
}
