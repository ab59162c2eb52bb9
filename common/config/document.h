/*
 * A YAML or JSON file that people write, loaded as JSON values that remember their lines.
 *
 * Every YAML scalar but null loads as a string, and the reader of each key decides what it means.
 * So `2` and "2" are the same, and `3.10`, `no` and `010` stay as they were written.
 */
#pragma once

#include "common/util/json.h"
#include "common/util/map.h"

struct document {
    char *name;          /* for messages; NULL for values that came from no file */
    json_t *root;        /* null for an empty file */
    struct map lines;    /* a value's address -> its line */
    struct strings keys; /* those of root that the file itself gave */
    json_t *values;      /* keeps those addresses from being reused */
};

bool document_load(struct document *document, const char *path, struct error *error);
bool document_parse(struct document *document, const char *name, const char *bytes, size_t length,
                    struct error *error);
void document_free(struct document *document);

/*
 * Puts "FILE:LINE" before the error's message, as far as that is known: of the key in a mapping, or
 * of the value itself if key is NULL or not in it. Returns false.
 */
bool document_locate(const struct document *document, const json_t *value, const char *key,
                     struct error *error);
/* The same for an item of the list under key, or for the one value that stands for that list. */
bool document_locate_item(const struct document *document, const json_t *mapping, const char *key,
                          size_t index, struct error *error);
