#include "agent/devices/device_identity.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "agent/devices/driver_view.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

static bool holds_version(const char *text, size_t length)
{
    for (size_t i = 1; i + 1 < length; i++) {
        if (text[i] == '.' && isdigit((unsigned char)text[i - 1]) &&
            isdigit((unsigned char)text[i + 1]))
            return true;
    }
    return false;
}

/* Mesa puts versions in brackets after a name, and NVIDIA has put its own name before the rest. */
static char *lasting_name(const json_t *view)
{
    const char *model = json_get_text_or(view, "product", view_attribute(view, "model"));
    if (model && text_starts_with(model, "NVIDIA "))
        model += strlen("NVIDIA ");
    struct buffer name = {0};
    for (const char *at = model; at && *at; at++) {
        size_t length = *at == '(' ? strcspn(at, ")") : 0;
        if (at[length] == ')' && holds_version(at, length))
            at += length;
        else
            buffer_add_char(&name, *at);
    }
    char *trimmed = text_trimmed(buffer_text(&name), name.length);
    buffer_free(&name);
    return trimmed;
}

static const char *platform_of(const json_t *view)
{
    const char *platform = view_attribute(view, "opencl_platform");
    return platform ? platform : json_get_text_or(view, "api", "");
}

/* Without the vendor's prefix, which the APIs do not agree on. */
static char *uuid_mark(const json_t *view)
{
    const char *uuid = view_attribute(view, "uuid");
    if (!uuid)
        return NULL;
    bool prefixed = text_starts_with(uuid, "GPU-") || text_starts_with(uuid, "MIG-");
    return text_lower(mem_printf("uuid:%s", uuid + (prefixed ? 4 : 0)));
}

static char *pci_mark(const json_t *view)
{
    const char *pci = view_attribute(view, "pci");
    char *name = lasting_name(view);
    char *mark = pci ? mem_printf("pci:%s/%s", pci, name) : NULL;
    free(name);
    return mark;
}

/* CUDA and the kernel never leave a card with its name alone. */
static char *name_mark(const json_t *view)
{
    char *name = lasting_name(view);
    bool may_need_it = view_has_api(view, "opencl") || view_has_api(view, "metal");
    char *mark = *name && may_need_it ? mem_printf("%s/%s/", platform_of(view), name) : NULL;
    free(name);
    return mark;
}

static char *identity_mark(const json_t *view)
{
    bool is_marked = view_attribute(view, "uuid") || view_attribute(view, "pci");
    return is_marked || view_has_api(view, "metal") ? NULL
                                                    : mem_strdup(json_get_text(view, "identity"));
}

/* The processor is the same whatever a driver calls it; a card of another name is another card. */
static char *place_mark(const json_t *view)
{
    return view_is_software(view)
               ? mem_printf("%s:%s/", view_attribute(view, "type"), platform_of(view))
               : NULL;
}

static const struct {
    char *(*make)(const json_t *view);
    bool numbered; /* twins are told apart by their order, and are not ambiguous */
} KINDS[MARK_COUNT] = {
    [MARK_UUID] = {uuid_mark},         [MARK_PCI] = {pci_mark},
    [MARK_NAME] = {name_mark, true},   [MARK_IDENTITY] = {identity_mark},
    [MARK_PLACE] = {place_mark, true},
};

static char *plain_mark(const json_t *view, enum mark kind)
{
    char *mark = KINDS[kind].make(view);
    const char *part = json_get_text(view, "part");
    if (!mark || !part)
        return mark;
    char *of_part = mem_printf("%s/%s", mark, part);
    free(mark);
    return of_part;
}

static void find_kind(const json_t *views, enum mark kind, struct marks *marks)
{
    size_t count = json_array_size(views);
    char **plain = mem_alloc(count * sizeof(*plain));
    size_t *twins_before = mem_alloc(count * sizeof(*twins_before));
    for (size_t i = 0; i < count; i++) {
        plain[i] = plain_mark(json_array_get(views, i), kind);
        for (size_t j = 0; plain[i] && j < i; j++)
            twins_before[i] += text_equal(plain[i], plain[j]) &&
                               view_is_sibling(json_array_get(views, i), json_array_get(views, j));
    }
    for (size_t i = 0; i < count; i++) {
        bool ambiguous = false;
        for (size_t j = 0; j < count; j++)
            ambiguous |= twins_before[j] && text_equal(plain[i], plain[j]);
        if (plain[i] && KINDS[kind].numbered)
            marks[i].of[kind] = mem_printf("%s#%zu", plain[i], twins_before[i]);
        else if (!ambiguous)
            marks[i].of[kind] = mem_strdup(plain[i]);
    }
    for (size_t i = 0; i < count; i++)
        free(plain[i]);
    free(plain);
    free(twins_before);
}

struct marks *marks_find(const json_t *views)
{
    struct marks *marks = mem_alloc(json_array_size(views) * sizeof(*marks));
    for (enum mark kind = 0; kind < MARK_COUNT; kind++)
        find_kind(views, kind, marks);
    return marks;
}

void marks_free(struct marks *marks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (enum mark kind = 0; kind < MARK_COUNT; kind++)
            free(marks[i].of[kind]);
    }
    free(marks);
}
