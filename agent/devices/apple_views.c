#include <string.h>

#include "agent/devices/driver_view.h"
#include "agent/devices/vendors.h"
#include "common/util/text.h"

/* OpenCL adds these words to the name of an AMD card. */
#define OPENCL_SUFFIX " Compute Engine"

static bool has_name(const json_t *view, const char *name)
{
    const char *model = view_attribute(view, "model");
    if (!model || !text_starts_with(model, name))
        return false;
    const char *rest = model + strlen(name);
    return !*rest || text_equal(rest, OPENCL_SUFFIX);
}

/* NULL if that driver has no view of that name, or several. */
static json_t *only_named(const json_t *views, const char *driver, const char *name)
{
    json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(views); i++) {
        json_t *view = json_array_get(views, i);
        if (!text_equal(json_get_text(view, "driver"), driver) || !has_name(view, name))
            continue;
        if (found)
            return NULL;
        found = view;
    }
    return found;
}

void apple_settle_views(json_t *views, const char *opencl_driver)
{
    for (size_t i = 0; i < json_array_size(views); i++) {
        const json_t *metal = json_array_get(views, i);
        const char *name = view_attribute(metal, "model");
        if (!view_has_api(metal, "metal") || !name ||
            !only_named(views, json_get_text(metal, "driver"), name))
            continue;
        json_t *opencl = only_named(views, opencl_driver, name);
        if (opencl)
            view_pair(opencl, metal);
    }
}
