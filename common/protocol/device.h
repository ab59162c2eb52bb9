/*
 * The built-in device attributes, and the rules for labels and names. Any attribute that is not
 * built in is a label.
 *
 * The agent and the scheduler keep attributes in a struct attributes. The functions here that take
 * JSON are for code that displays the API's replies or analyses rows from the database.
 */
#pragma once

#include "common/protocol/attributes.h"
#include "common/util/table.h"

/* How a selector compares an attribute's values. */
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
    const char *const *choices; /* all possible values, ending with NULL; or NULL for any value */
};

/* Returns the built-in attribute with that name, or NULL if the name is a label. */
const struct attribute_spec *attribute_find(const char *name);
/* Returns the built-in attribute that the word is probably a misspelling of, or NULL. */
const char *attribute_nearest(const char *word);
/* Whether the name is valid for an attribute or a label. It must be in lower case. */
bool attribute_name_is_valid(const char *name);

/* Sets a label, with its name in lower case. Fails if no selector could refer to it. */
bool device_add_label(struct attributes *attrs, const char *name, const char *value,
                      struct error *error);
/* Does the same for each label in a JSON object of strings, and stores them in JSON. */
bool labels_add(json_t *attrs, const json_t *labels, struct error *error);

/* Validates the name of a host, project or suite. what says which, for the error message. */
bool name_check(const char *what, const char *name, struct error *error);

/* ---- Attributes as JSON ---- */

/* Appends the value as text, or each item of a list. Appends nothing if the attribute is unset. */
void attribute_values(const json_t *attrs, const char *name, struct strings *values);
/* Returns those values joined by commas, or NULL if there are none. The caller frees the text. */
char *attribute_text(const json_t *attrs, const char *name);
bool device_is_host(const json_t *attrs);
/* Returns the device's model, or its type if it has no model. */
const char *device_name(const json_t *attrs) NEVER_NULL;

/* The columns in which both ci-farm and ci-agent list devices. */
#define DEVICE_HEADINGS "TYPE|MODEL|API|DRIVER|>MEMORY"
void device_add_cells(struct table *table, const json_t *attrs);
/* Prints [{"message", "host"}] on standard output, below that table. */
void device_print_problems(const json_t *problems);
