/* Changes some keys of a YAML file that people also edit, and keeps the rest of its text. */
#pragma once

#include "common/util/json.h"

/*
 * Returns the text with each top-level key of changes set, or dropped if its value is null, for the
 * caller to free. Values are strings, or objects of strings. name is for messages.
 */
char *settings_file_edit(const char *name, const char *text, const json_t *changes,
                         struct error *error);
