/*
 * Loads a YAML or JSON configuration file as jansson values, and records each value's line for
 * error messages.
 *
 * Every YAML scalar except null is loaded as a string, which the code that reads it interprets. So
 * `2` and "2" are the same, and `3.10`, `no` and `010` stay as they were written.
 */
#pragma once

#include "common/util/json.h"
#include "common/util/map.h"

struct document {
    char *name;          /* the file's name for messages, or NULL if there is no file */
    json_t *root;        /* JSON null for an empty file */
    struct map lines;    /* maps a value's address to its line number */
    struct strings keys; /* the top-level keys that came from the file itself */
    json_t *values;      /* references every value in `lines`, so that no address is reused */
};

bool document_load(struct document *document, const char *path, struct error *error);
bool document_parse(struct document *document, const char *name, const char *bytes, size_t length,
                    struct error *error);
void document_free(struct document *document);

/*
 * Prepends "FILE:LINE", as far as it is known, to the error's message. The line is that of `key` in
 * the mapping `value`, or that of `value` itself if key is NULL or absent. Returns false.
 */
bool document_locate(const struct document *document, const json_t *value, const char *key,
                     struct error *error);
/* Does the same for an item of the list under key, or for a single value given in its place. */
bool document_locate_item(const struct document *document, const json_t *mapping, const char *key,
                          size_t index, struct error *error);
