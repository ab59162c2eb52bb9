/*
 * Combines what NVML knows about NVIDIA's cards with the views of CUDA and OpenCL. In this file a
 * "unit" is NVML's view of a card or of a MIG slice.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/devices/backends/cuda.h"
#include "common/util/text.h"

#define PREFIX_LENGTH 4 /* the length of "GPU-" and "MIG-" */

/* Ignores the prefix, because the APIs do not agree on which one a slice has. */
static bool same_uuid(const struct driver_view *a, const struct driver_view *b)
{
    const char *first = driver_view_text(a, "uuid");
    const char *second = driver_view_text(b, "uuid");
    return first && second && strlen(first) > PREFIX_LENGTH && strlen(second) > PREFIX_LENGTH &&
           strcasecmp(first + PREFIX_LENGTH, second + PREFIX_LENGTH) == 0;
}

/* Returns that API's view of the same device, or NULL. */
static const struct driver_view *find_by_uuid(const struct vec *views, const char *api,
                                              const struct driver_view *view)
{
    for (size_t i = 0; i < views->count; i++) {
        if (driver_view_has_api(views->items[i], api) && same_uuid(views->items[i], view))
            return views->items[i];
    }
    return NULL;
}

/* ---- The agent's own mask, which NVML ignores ---- */

/* An entry may be a prefix of a UUID. An entry that matches a card also matches its slices. */
static bool entry_matches(const char *entry, const struct driver_view *unit)
{
    return strlen(entry) > PREFIX_LENGTH &&
           ((unit->identity && text_starts_with(unit->identity, entry)) ||
            (unit->mig_parent && text_starts_with(unit->mig_parent, entry)) ||
            text_equal(unit->mig_legacy_name, entry));
}

/* CUDA stops reading its mask at the first entry that matches no card or is ambiguous. */
static bool entry_is_valid(const char *entry, const struct vec *units)
{
    size_t cards = 0;
    size_t matched_cards = 0;
    size_t matched_slices = 0;
    for (size_t i = 0; i < units->count; i++) {
        const struct driver_view *unit = units->items[i];
        cards += !unit->mig_parent;
        *(unit->mig_parent ? &matched_slices : &matched_cards) += entry_matches(entry, unit);
    }
    int64_t index;
    if (text_to_int(entry, &index))
        return index >= 0 && (size_t)index < cards;
    return matched_cards == 1 || (!matched_cards && matched_slices == 1);
}

/* Only CUDA knows the order that indexes refer to, so an index never matches a unit here. */
static bool is_visible(const char *mask, const struct vec *units, const struct driver_view *unit)
{
    if (!mask)
        return true;
    struct strings entries = {0};
    bool visible = false;
    strings_split(&entries, mask, ',');
    for (size_t i = 0; i < entries.count && entry_is_valid(entries.items[i], units); i++)
        visible |= entry_matches(entries.items[i], unit);
    strings_free(&entries);
    return visible;
}

/* ---- Copying from NVML's views ---- */

static void copy_sensor(struct driver_view *view, const struct driver_view *unit)
{
    mem_replace(&view->sensor_name, unit->sensor_name);
    mem_replace(&view->sensor_identity, unit->sensor_identity);
}

static void copy_unit(struct driver_view *view, const struct driver_view *unit)
{
    copy_sensor(view, unit);
    attributes_update(&view->attrs, &unit->attrs);
    mem_replace(&view->identity, unit->identity);
}

static void complete_cuda_view(struct driver_view *view, const struct driver_view *unit)
{
    copy_sensor(view, unit);
    attributes_set_text(&view->attrs, "driver", driver_view_text(unit, "driver"));
    /* The slice that CUDA lists must be described in the same way as those that it does not. */
    if (unit->mig_parent)
        copy_unit(view, unit);
}

static void complete_from_fallback(struct driver_view *view, const struct driver_view *fallback)
{
    /* A slice's PCI address would lead to its card. */
    const char *address =
        text_starts_with(view->identity, "GPU-") ? driver_view_text(view, "pci") : NULL;
    attributes_set_text(&view->attrs, "driver", driver_view_text(fallback, "driver"));
    if (!fallback->supports_lookup)
        return;
    mem_replace(&view->sensor_name, "nvml");
    free(view->sensor_identity);
    view->sensor_identity = mem_printf("%s@%s", view->identity, address ? address : "");
}

/* ---- MIG ---- */

/* Older drivers give a slice its card's UUID, and OpenCL may give it no UUID at all. */
static bool is_view_of_mig_card(const struct driver_view *view, const struct vec *units)
{
    const struct driver_view *same = find_by_uuid(units, "nvml", view);
    if (same)
        return same->mig_enabled;
    const char *pci = driver_view_text(view, "pci");
    for (size_t i = 0; pci && i < units->count; i++) {
        const struct driver_view *unit = units->items[i];
        assert(unit);
        if (unit->mig_enabled && text_equal(driver_view_text(unit, "pci"), pci))
            return true;
    }
    return false;
}

static bool has_slices(const struct vec *units, const struct driver_view *card)
{
    for (size_t i = 0; i < units->count; i++) {
        const struct driver_view *unit = units->items[i];
        if (text_equal(unit->mig_parent, card->identity))
            return true;
    }
    return false;
}

/* Inserts it after CUDA's other views, which come first in the list. */
static void insert_cuda_view(struct vec *views, const struct driver_view *unit)
{
    size_t index = 0;
    while (index < views->count && driver_view_has_api(views->items[index], "cuda"))
        index++;
    struct driver_view *view = driver_views_add(views);
    view->api = mem_strdup("cuda");
    view->driver = mem_strdup(CUDA_LIBRARY);
    copy_unit(view, unit);
    for (size_t i = views->count - 1; i > index; i--)
        views->items[i] = views->items[i - 1];
    views->items[index] = view;
}

/*
 * A CUDA process sees at most one slice of a card, and with many drivers it then sees no other
 * card. This adds views of the slices and cards that the probe therefore missed.
 */
static void add_missed_units(struct vec *views, const struct vec *units, const char *mask,
                             struct strings *problems)
{
    bool uses_mig = false;
    for (size_t i = 0; i < units->count; i++)
        uses_mig |= ((const struct driver_view *)units->items[i])->mig_enabled;
    for (size_t i = 0; uses_mig && i < units->count; i++) {
        const struct driver_view *unit = units->items[i];
        if (!is_visible(mask, units, unit) || find_by_uuid(views, "cuda", unit))
            continue;
        if (!unit->mig_enabled)
            insert_cuda_view(views, unit);
        else if (!has_slices(units, unit))
            strings_take(problems,
                         mem_printf("%s has MIG on and no slice; create some with nvidia-smi mig "
                                    "-cgi PROFILE -C, or turn MIG off",
                                    unit->identity));
    }
}

static bool any_usable(const struct vec *units, const char *mask)
{
    for (size_t i = 0; i < units->count; i++) {
        const struct driver_view *unit = units->items[i];
        if (!unit->mig_enabled && is_visible(mask, units, unit))
            return true;
    }
    return false;
}

void cuda_reconcile(struct vec *views, const struct env *env, struct strings *problems)
{
    const char *mask = env_get(env, CUDA_MASK);
    bool cuda_works = !problems->count;
    bool cuda_lists_some = false;
    struct vec units = {0};
    struct vec fallbacks = {0};
    for (size_t i = 0; i < views->count;) {
        struct driver_view *view = views->items[i];
        cuda_lists_some |= driver_view_has_api(view, "cuda");
        if (driver_view_has_api(view, "nvml")) {
            vec_push(view->is_fallback ? &fallbacks : &units, view);
            vec_remove(views, view);
        } else {
            i++;
        }
    }
    for (size_t i = views->count; i-- > 0;) {
        struct driver_view *view = views->items[i];
        const struct driver_view *unit = find_by_uuid(&units, "nvml", view);
        if (is_view_of_mig_card(view, &units))
            driver_views_delete(views, view);
        else if (unit && driver_view_has_api(view, "cuda"))
            complete_cuda_view(view, unit);
        else if (unit)
            copy_sensor(view, unit);
        else if (fallbacks.count && driver_view_has_api(view, "cuda"))
            complete_from_fallback(view, fallbacks.items[0]);
    }
    if (cuda_lists_some || (cuda_works && !any_usable(&units, mask)))
        add_missed_units(views, &units, mask, problems);
    else if (cuda_works)
        strings_add(problems, "NVML lists a card and CUDA lists none; install libcuda.so.1, or "
                              "give this container the driver's `compute` capability");
    driver_views_free(&units);
    driver_views_free(&fallbacks);
}
