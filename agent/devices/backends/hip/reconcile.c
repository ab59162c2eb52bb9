#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/devices/driver_view.h"
#include "agent/devices/vendors.h"
#include "common/jobfile/job_env.h"
#include "common/protocol/device.h"
#include "common/util/text.h"

static bool contains(const json_t *nodes, const json_t *node)
{
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        if (json_array_get(nodes, i) == node)
            return true;
    }
    return false;
}

/* ---- The agent's own masks ---- */

/* An entry is an index, or the start of the UUID of exactly one node. */
static json_t *node_named(const json_t *nodes, const char *entry)
{
    int64_t index;
    if (text_to_int(entry, &index))
        return index < 0 ? NULL : json_array_get(nodes, (size_t)index);
    json_t *found = NULL;
    for (size_t i = 0; strlen(entry) > strlen("GPU-") && i < json_array_size(nodes); i++) {
        const char *uuid = view_attribute(json_array_get(nodes, i), "uuid");
        if (!uuid || strncasecmp(uuid, entry, strlen(entry)) != 0)
            continue;
        if (found)
            return NULL;
        found = json_array_get(nodes, i);
    }
    return found;
}

/* Those that a mask lets through, in its order. A bad or repeated entry ends it. */
static json_t *filter(json_t *nodes, const char *mask)
{
    if (!mask)
        return json_copy(nodes);
    json_t *kept = json_array();
    struct strings entries = {0};
    strings_split(&entries, mask, ',');
    for (size_t i = 0; i < entries.count; i++) {
        char *entry = text_trimmed(entries.items[i], strlen(entries.items[i]));
        json_t *node = node_named(nodes, entry);
        free(entry);
        if (!node || contains(kept, node))
            break;
        json_array_append(kept, node);
    }
    strings_free(&entries);
    return kept;
}

/* HIP and OpenCL each count among those that ROCr lets through, and we keep within both. */
static json_t *granted_nodes(json_t *nodes, const json_t *env)
{
    const char *hip_mask = json_object_get(env, "HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES"
                                                                       : "CUDA_VISIBLE_DEVICES";
    json_t *granted = filter(nodes, json_get_text(env, "ROCR_VISIBLE_DEVICES"));
    json_t *for_hip = filter(granted, job_env_second_amd_mask(env, hip_mask));
    json_t *for_opencl = filter(granted, job_env_second_amd_mask(env, "GPU_DEVICE_ORDINAL"));
    for (size_t i = json_array_size(granted); i-- > 0;) {
        const json_t *node = json_array_get(granted, i);
        if (!contains(for_hip, node) || !contains(for_opencl, node))
            json_array_remove(granted, i);
    }
    json_decref(for_hip);
    json_decref(for_opencl);
    return granted;
}

/* ---- OpenCL's views of the same GPUs ---- */

static bool is_amd_opencl(const json_t *view)
{
    return view_has_api(view, "opencl") && text_equal(view_attribute(view, "vendor"), "amd") &&
           device_is_hardware(json_object_get(view, "attrs"));
}

/* From the best fit down. ROCm's OpenCL may know no domain, and then says 0. */
enum fit { FIT_EXACT, FIT_BUT_DOMAIN, FIT_CARD, FIT_NONE };

static bool equal_but_domain(const char *opencl, const char *kernel)
{
    return text_starts_with(opencl, "0000:") &&
           text_equal(strchr(opencl, ':'), strchr(kernel, ':'));
}

static enum fit fit_of(const json_t *view, const json_t *node)
{
    const char *address = view_attribute(view, "pci");
    const char *location = json_get_text(node, "location");
    const char *card = view_attribute(node, "pci");
    if (!is_amd_opencl(view) || !address || !location || !card)
        return FIT_NONE;
    if (text_equal(address, location))
        return FIT_EXACT;
    if (equal_but_domain(address, location))
        return FIT_BUT_DOMAIN;
    return text_equal(address, card) || equal_but_domain(address, card) ? FIT_CARD : FIT_NONE;
}

/*
 * Views that fit equally well differ in nothing but their order, so any of them will do: it is the
 * node's mask that picks the GPU, and under it that GPU is the first of its twins.
 */
static void pair_with_opencl(const json_t *views, json_t *node)
{
    json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(views); i++) {
        json_t *view = json_array_get(views, i);
        enum fit fit = json_object_get(view, "same_as") ? FIT_NONE : fit_of(view, node);
        if (fit != FIT_NONE && (!best || (view_is_sibling(view, best) && fit < fit_of(best, node))))
            best = view;
    }
    if (!best)
        return;
    const char *identity = json_get_text_or(best, "identity", "");
    const char *twin_number = strrchr(identity, '#');
    if (twin_number)
        json_object_set_new(best, "identity",
                            json_sprintf("%.*s#0", (int)(twin_number - identity), identity));
    view_pair(best, node);

    json_t *attrs = json_object_get(best, "attrs");
    json_set_text(attrs, "pci", view_attribute(node, "pci"));
    json_set_text(best, "part", json_get_text(node, "part"));
    json_object_del(attrs, "uuid"); /* the kernel's is the one that masks take */
    if (!view_attribute(node, "model"))
        json_set_text(json_object_get(node, "attrs"), "model", view_attribute(best, "model"));
}

/* Not all cards tell the kernel their names, and a partition is no match for a whole card. */
static void complete_model(json_t *node)
{
    const char *model = view_attribute(node, "model");
    const char *arch = view_attribute(node, "arch");
    const char *suffix = json_object_get(node, "part") ? " partition" : "";
    json_object_set_new(json_object_get(node, "attrs"), "model",
                        model ? json_sprintf("%s%s", model, suffix)
                              : json_sprintf("AMD %s [0x%s]%s", arch ? arch : "GPU",
                                             json_get_text_or(node, "product", ""), suffix));
}

/* Mesa takes no notice of ROCm's masks, so a view that could be of a hidden GPU must go. */
static bool is_spare(const json_t *view, const json_t *nodes, bool some_hidden)
{
    if (!is_amd_opencl(view) || json_object_get(view, "same_as"))
        return false;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        if (fit_of(view, json_array_get(nodes, i)) != FIT_NONE)
            return true;
    }
    return some_hidden;
}

void amd_settle_views(json_t *views, const json_t *env)
{
    json_t *nodes = json_array();
    for (size_t i = 0; i < json_array_size(views); i++) {
        if (view_has_api(json_array_get(views, i), "hip"))
            json_array_append(nodes, json_array_get(views, i));
    }
    json_t *granted = granted_nodes(nodes, env);
    for (size_t i = 0; i < json_array_size(granted); i++) {
        pair_with_opencl(views, json_array_get(granted, i));
        complete_model(json_array_get(granted, i));
    }
    bool some_hidden = json_array_size(granted) < json_array_size(nodes);
    for (size_t i = json_array_size(views); i-- > 0;) {
        const json_t *view = json_array_get(views, i);
        if (contains(nodes, view) ? !contains(granted, view) : is_spare(view, nodes, some_hidden))
            json_array_remove(views, i);
    }
    json_decref(granted);
    json_decref(nodes);
}
