/* Changes some options in a YAML file that people also edit, and preserves the rest of its text. */
#pragma once

#include "common/util/json.h"

/*
 * Returns the text with each top-level option in changes set, or removed if its value is null.
 * Values are strings, or objects of strings. name is used in messages. The caller frees the result.
 */
char *settings_file_edit(const char *name, const char *text, const json_t *changes,
                         struct error *error);
