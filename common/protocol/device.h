/*
 * What a device is to every program: a JSON object of attributes. The names below are ours; any
 * other key is a label.
 */
#pragma once

#include "common/util/json.h"
#include "common/util/table.h"

enum attribute_type {
    ATTRIBUTE_TEXT,
    ATTRIBUTE_LIST,
    ATTRIBUTE_NUMBER,
    ATTRIBUTE_SIZE,
    ATTRIBUTE_VERSION,
};

struct attribute_spec {
    const char *name;
    enum attribute_type type;
    const char *const *choices; /* every possible value, where they are few */
};

/* NULL for a label. */
const struct attribute_spec *attribute_find(const char *name);
/* The attribute that a word is most likely a misspelling of, or NULL. */
const char *attribute_nearest(const char *word);
/* Whether a word has the form of an attribute or label name, which is in lower case. */
bool attribute_name_is_valid(const char *name);
/* Adds the attribute's value as text, or each value of a list. Adds nothing if it is unknown. */
void attribute_values(const json_t *attrs, const char *name, struct strings *values);

/* The same as one text, with commas between, for the caller to free; NULL if there is none. */
char *attribute_text(const json_t *attrs, const char *name);

/* Adds labels to attrs under lower-case names, unless one could not be selected by. */
bool labels_add(json_t *attrs, const json_t *labels, struct error *error);

bool device_is_host(const json_t *attrs);
/* A GPU or an accelerator. */
bool device_is_hardware(const json_t *attrs);
/*
 * Whether a device that an alias leads to may be the known one. A card with another UUID is not,
 * though it sits in the same slot; nor is one that has no UUID to go by and sits in another.
 */
bool device_could_be(const json_t *attrs, const json_t *known);
/* The model, or failing that the type. */
const char *device_name(const json_t *attrs) NEVER_NULL;

/* Checks the name of a host, project or suite; what says which. */
bool name_check(const char *what, const char *name, struct error *error);

/* The columns in which both ci-farm and ci-agent list devices. */
#define DEVICE_HEADINGS "TYPE|MODEL|API|DRIVER|>MEMORY"
void device_add_cells(struct table *table, const json_t *attrs);
/* Prints [{"message", "host"}] on standard output, to follow that table. */
void device_print_problems(const json_t *problems);
