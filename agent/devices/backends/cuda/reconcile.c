#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/devices/driver_view.h"
#include "agent/devices/vendors.h"
#include "common/util/text.h"

#define PREFIX_LENGTH 4 /* of "GPU-" and "MIG-" */

/* The APIs do not agree on which prefix a slice has. */
static bool same_uuid(const json_t *a, const json_t *b)
{
    const char *first = view_attribute(a, "uuid");
    const char *second = view_attribute(b, "uuid");
    return first && second && strlen(first) > PREFIX_LENGTH && strlen(second) > PREFIX_LENGTH &&
           strcasecmp(first + PREFIX_LENGTH, second + PREFIX_LENGTH) == 0;
}

static json_t *find_twin(const json_t *views, const char *api, const json_t *view)
{
    for (size_t i = 0; i < json_array_size(views); i++) {
        json_t *other = json_array_get(views, i);
        if (view_has_api(other, api) && same_uuid(other, view))
            return other;
    }
    return NULL;
}

/* ---- The agent's own mask, of which NVML takes no notice ---- */

/* The start of a UUID will do, and whoever is given a card is given its slices. */
static bool entry_names(const char *entry, const json_t *unit)
{
    return strlen(entry) > PREFIX_LENGTH &&
           (text_starts_with(json_get_text_or(unit, "identity", ""), entry) ||
            text_starts_with(json_get_text_or(unit, "card", ""), entry) ||
            text_equal(json_get_text(unit, "path"), entry));
}

/* An entry that names no card, or could be either of two, ends the list. */
static bool entry_is_valid(const char *entry, const json_t *units)
{
    size_t cards = 0;
    size_t named_cards = 0;
    size_t named_slices = 0;
    for (size_t i = 0; i < json_array_size(units); i++) {
        const json_t *unit = json_array_get(units, i);
        bool is_card = !json_object_get(unit, "card");
        cards += is_card;
        *(is_card ? &named_cards : &named_slices) += entry_names(entry, unit);
    }
    int64_t index;
    if (text_to_int(entry, &index))
        return index >= 0 && (size_t)index < cards;
    return named_cards == 1 || (!named_cards && named_slices == 1);
}

/* An index counts in CUDA's order, which only CUDA knows; so it grants what CUDA shows alone. */
static bool is_granted(const char *mask, const json_t *units, const json_t *unit)
{
    if (!mask)
        return true;
    struct strings entries = {0};
    bool granted = false;
    strings_split(&entries, mask, ',');
    for (size_t i = 0; i < entries.count && entry_is_valid(entries.items[i], units); i++)
        granted |= entry_names(entries.items[i], unit);
    strings_free(&entries);
    return granted;
}

/* ---- MIG ---- */

/* Older drivers give a slice its card's UUID, and OpenCL may give none. */
static bool stands_for_sliced_card(const json_t *view, const json_t *units)
{
    const json_t *twin = find_twin(units, "nvml", view);
    if (twin)
        return json_get_bool(twin, "sliced");
    const char *pci = view_attribute(view, "pci");
    for (size_t i = 0; pci && i < json_array_size(units); i++) {
        const json_t *unit = json_array_get(units, i);
        if (json_get_bool(unit, "sliced") && text_equal(view_attribute(unit, "pci"), pci))
            return true;
    }
    return false;
}

static bool has_slices(const json_t *units, const json_t *card)
{
    for (size_t i = 0; i < json_array_size(units); i++) {
        if (text_equal(json_get_text(json_array_get(units, i), "card"),
                       json_get_text(card, "identity")))
            return true;
    }
    return false;
}

static void add_knowledge(json_t *view, const json_t *unit)
{
    json_t *attrs = json_object_get(view, "attrs");
    json_object_set(view, "sensor", json_object_get(unit, "sensor"));
    json_set_text(attrs, "driver", view_attribute(unit, "driver"));
    /* So that the slice that CUDA shows does not differ from its like, which it does not show. */
    if (json_object_get(unit, "card")) {
        json_object_update(attrs, json_object_get(unit, "attrs"));
        json_object_set(view, "identity", json_object_get(unit, "identity"));
    }
}

/* An address would find a slice's card, not the slice. */
static void add_knowledge_of_unlisted(json_t *view, const json_t *unlisted)
{
    const char *uuid = json_get_text_or(view, "identity", "");
    const char *address = text_starts_with(uuid, "GPU-") ? view_attribute(view, "pci") : NULL;
    json_set_text(json_object_get(view, "attrs"), "driver", view_attribute(unlisted, "driver"));
    if (json_get_bool(unlisted, "finds_by_name"))
        json_object_set_new(view, "sensor",
                            json_pack("{s:s,s:o}", "name", "nvml", "identity",
                                      json_sprintf("%s@%s", uuid, address ? address : "")));
}

/* Views of CUDA come first, and so do these. */
static void add_cuda_view(json_t *views, const json_t *unit)
{
    size_t place = 0;
    while (view_has_api(json_array_get(views, place), "cuda"))
        place++;
    json_t *view =
        json_pack("{s:s,s:s,s:O,s:O,s:O}", "api", "cuda", "driver", "libcuda.so.1", "identity",
                  json_object_get(unit, "identity"), "attrs", json_object_get(unit, "attrs"),
                  "sensor", json_object_get(unit, "sensor"));
    json_array_insert_new(views, place, view);
}

/* A process sees one slice of a card at most and, on many drivers, then no other card. */
static void add_unseen(json_t *views, const json_t *units, const char *mask,
                       struct strings *problems)
{
    bool some_sliced = false;
    for (size_t i = 0; i < json_array_size(units); i++)
        some_sliced |= json_get_bool(json_array_get(units, i), "sliced");
    for (size_t i = 0; some_sliced && i < json_array_size(units); i++) {
        const json_t *unit = json_array_get(units, i);
        if (!is_granted(mask, units, unit) || find_twin(views, "cuda", unit))
            continue;
        if (!json_get_bool(unit, "sliced"))
            add_cuda_view(views, unit);
        else if (!has_slices(units, unit))
            strings_take(problems,
                         mem_printf("%s has MIG on and no slice; create some with nvidia-smi mig "
                                    "-cgi PROFILE -C, or turn MIG off",
                                    json_get_text(unit, "identity")));
    }
}

static bool some_usable(const json_t *units, const char *mask)
{
    for (size_t i = 0; i < json_array_size(units); i++) {
        const json_t *unit = json_array_get(units, i);
        if (!json_get_bool(unit, "sliced") && is_granted(mask, units, unit))
            return true;
    }
    return false;
}

void nvidia_settle_views(json_t *views, const char *mask, bool cuda_works, struct strings *problems)
{
    json_t *units = json_array();
    json_t *unlisted = NULL;
    bool cuda_lists_some = false;
    for (size_t i = json_array_size(views); i-- > 0;) {
        json_t *view = json_array_get(views, i);
        cuda_lists_some |= view_has_api(view, "cuda");
        if (!view_has_api(view, "nvml"))
            continue;
        if (json_get_bool(view, "unlisted"))
            unlisted = json_incref(view);
        else
            json_array_insert(units, 0, view);
        json_array_remove(views, i);
    }
    for (size_t i = json_array_size(views); i-- > 0;) {
        json_t *view = json_array_get(views, i);
        const json_t *unit = find_twin(units, "nvml", view);
        if (stands_for_sliced_card(view, units))
            json_array_remove(views, i);
        else if (unit && view_has_api(view, "cuda"))
            add_knowledge(view, unit);
        else if (unit)
            json_object_set(view, "sensor", json_object_get(unit, "sensor"));
        else if (view_has_api(view, "cuda"))
            add_knowledge_of_unlisted(view, unlisted);
    }
    json_decref(unlisted);
    if (cuda_lists_some || (cuda_works && !some_usable(units, mask)))
        add_unseen(views, units, mask, problems);
    else if (cuda_works)
        strings_add(problems, "NVML lists a card and CUDA lists none; install libcuda.so.1, or "
                              "give this container the driver's `compute` capability");
    json_decref(units);
}
