/* How a text looks as a string of JSON, Python, C or the shell, and in base64. */
#pragma once

#include "common/util/vec.h"

/* Adds the text itself, and each other way of writing it, also within a second such string. */
void secret_encodings_add(struct strings *spellings, const char *text);

/* Adds its base64 forms at each alignment, except any so short that it could occur by chance. */
void secret_encodings_add_base64(struct strings *encodings, const char *text);
