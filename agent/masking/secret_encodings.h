/* Lists the ways a secret can be written: as a JSON, Python, C or shell string, and in base64. */
#pragma once

#include "common/util/vec.h"

/* Adds the text itself and each escaped form of it, including forms that are escaped twice. */
void secret_encodings_add(struct strings *encodings, const char *text);

/* Adds its base64 forms at each alignment, except any so short that it could occur by chance. */
void secret_encodings_add_base64(struct strings *encodings, const char *text);
