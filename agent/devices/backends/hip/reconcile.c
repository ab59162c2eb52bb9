/*
 * Applies the agent's own masks to AMD's GPUs, and pairs their HIP and OpenCL views. In this file a
 * "node" is HIP's view of a GPU, which comes from the kernel's KFD topology.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/devices/backends/hip.h"
#include "common/util/text.h"

/* ---- The agent's own masks ---- */

const char *hip_secondary_mask(const struct env *env, const char *name)
{
    const char *mask = env_get(env, name);
    return text_equal(mask, env_get(env, "ROCR_VISIBLE_DEVICES")) ? NULL : mask;
}

/* An entry of a mask is an index, or a prefix of the UUID of exactly one node. */
static struct driver_view *find_node(const struct vec *nodes, const char *entry)
{
    int64_t index;
    if (text_to_int(entry, &index))
        return index >= 0 && index < (int64_t)nodes->count ? nodes->items[index] : NULL;
    struct driver_view *found = NULL;
    for (size_t i = 0; strlen(entry) > strlen("GPU-") && i < nodes->count; i++) {
        const char *uuid = driver_view_text(nodes->items[i], "uuid");
        if (!uuid || strncasecmp(uuid, entry, strlen(entry)) != 0)
            continue;
        if (found)
            return NULL;
        found = nodes->items[i];
    }
    return found;
}

/* Returns the nodes that a mask selects, in its order, up to any invalid or repeated entry. */
static struct vec apply_mask(const struct vec *nodes, const char *mask)
{
    struct vec selected = {0};
    if (!mask) {
        for (size_t i = 0; i < nodes->count; i++)
            vec_push(&selected, nodes->items[i]);
        return selected;
    }
    struct strings entries = {0};
    strings_split(&entries, mask, ',');
    for (size_t i = 0; i < entries.count; i++) {
        char *entry = text_trimmed(entries.items[i], strlen(entries.items[i]));
        struct driver_view *node = find_node(nodes, entry);
        free(entry);
        if (!node || vec_contains(&selected, node))
            break;
        vec_push(&selected, node);
    }
    strings_free(&entries);
    return selected;
}

/* HIP and OpenCL each apply their own mask after ROCr's. A GPU must be visible under both. */
static struct vec visible_nodes(const struct vec *nodes, const struct env *env)
{
    const char *hip_mask =
        env_get(env, "HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
    struct vec visible = apply_mask(nodes, env_get(env, "ROCR_VISIBLE_DEVICES"));
    struct vec for_hip = apply_mask(&visible, hip_secondary_mask(env, hip_mask));
    struct vec for_opencl = apply_mask(&visible, hip_secondary_mask(env, "GPU_DEVICE_ORDINAL"));
    for (size_t i = visible.count; i-- > 0;) {
        const void *node = visible.items[i];
        if (!vec_contains(&for_hip, node) || !vec_contains(&for_opencl, node))
            vec_remove(&visible, node);
    }
    vec_free(&for_hip);
    vec_free(&for_opencl);
    return visible;
}

/* ---- OpenCL's views of the same GPUs ---- */

static bool is_amd_opencl(const struct driver_view *view)
{
    return driver_view_has_api(view, "opencl") &&
           text_equal(driver_view_text(view, "vendor"), "amd") &&
           attributes_is_hardware(&view->attrs);
}

/* How well two PCI addresses match, best first. */
enum match { MATCH_EXACT, MATCH_EXCEPT_DOMAIN, MATCH_CARD, MATCH_NONE };

/* ROCm's OpenCL reports domain 0 if it does not know the PCI domain. */
static bool equal_except_domain(const char *opencl, const char *kernel)
{
    return text_starts_with(opencl, "0000:") &&
           text_equal(strchr(opencl, ':'), strchr(kernel, ':'));
}

static enum match match_address(const struct driver_view *view, const struct driver_view *node)
{
    const char *address = driver_view_text(view, "pci");
    const char *card = driver_view_text(node, "pci");
    if (!is_amd_opencl(view) || !address || !node->pci_location || !card)
        return MATCH_NONE;
    if (text_equal(address, node->pci_location))
        return MATCH_EXACT;
    if (equal_except_domain(address, node->pci_location))
        return MATCH_EXCEPT_DOMAIN;
    return text_equal(address, card) || equal_except_domain(address, card) ? MATCH_CARD
                                                                           : MATCH_NONE;
}

/*
 * Views that match equally well differ only in their order, so any of them can be used. The node's
 * mask selects the GPU, and under that mask the GPU's OpenCL identity always ends with "#0".
 */
static void pair_with_opencl(const struct vec *views, struct driver_view *node)
{
    struct driver_view *best = NULL;
    for (size_t i = 0; i < views->count; i++) {
        struct driver_view *view = views->items[i];
        enum match match = view->same_as ? MATCH_NONE : match_address(view, node);
        if (match != MATCH_NONE && (!best || (text_equal(view->driver, best->driver) &&
                                              match < match_address(best, node))))
            best = view;
    }
    if (!best)
        return;
    char *old_identity = best->identity;
    const char *suffix = strrchr(old_identity, '#');
    if (suffix) {
        best->identity = mem_printf("%.*s#0", (int)(suffix - old_identity), old_identity);
        free(old_identity);
    }
    best->same_as = node;
    if (node->partition)
        mem_replace(&best->partition, node->partition);
    attributes_set_text(&best->attrs, "pci", driver_view_text(node, "pci"));
    attributes_remove(&best->attrs, "uuid"); /* masks accept only the kernel's UUID */
    if (!driver_view_text(node, "model"))
        attributes_set_text(&node->attrs, "model", driver_view_text(best, "model"));
}

/*
 * Makes up a model for a card whose name the kernel does not know. Also marks partitions, so that
 * they are not treated as the same model as a whole card.
 */
static void complete_model(struct driver_view *node)
{
    const char *model = driver_view_text(node, "model");
    const char *arch = driver_view_text(node, "arch");
    const char *suffix = node->partition ? " partition" : "";
    if (model)
        driver_view_printf(node, "model", "%s%s", model, suffix);
    else
        driver_view_printf(node, "model", "AMD %s [0x%s]%s", arch ? arch : "GPU",
                           node->product ? node->product : "", suffix);
}

/* Mesa ignores ROCm's masks, so an unpaired view must be dropped if it could be of a hidden GPU. */
static bool is_unwanted_opencl(const struct driver_view *view, const struct vec *nodes,
                               bool some_hidden)
{
    if (!is_amd_opencl(view) || view->same_as)
        return false;
    for (size_t i = 0; i < nodes->count; i++) {
        if (match_address(view, nodes->items[i]) != MATCH_NONE)
            return true;
    }
    return some_hidden;
}

void hip_reconcile(struct vec *views, const struct env *env, struct strings *problems)
{
    (void)problems;
    struct vec nodes = {0};
    for (size_t i = 0; i < views->count; i++) {
        if (driver_view_has_api(views->items[i], "hip"))
            vec_push(&nodes, views->items[i]);
    }
    struct vec visible = visible_nodes(&nodes, env);
    for (size_t i = 0; i < visible.count; i++) {
        pair_with_opencl(views, visible.items[i]);
        complete_model(visible.items[i]);
    }
    for (size_t i = views->count; i-- > 0;) {
        if (is_unwanted_opencl(views->items[i], &nodes, visible.count < nodes.count))
            driver_views_delete(views, views->items[i]);
    }
    for (size_t i = 0; i < nodes.count; i++) {
        if (!vec_contains(&visible, nodes.items[i]))
            driver_views_delete(views, nodes.items[i]);
    }
    vec_free(&visible);
    vec_free(&nodes);
}
