/* The full id of a git commit: 40 (SHA-1) or 64 (SHA-256) lower-case hexadecimal digits. */
#pragma once

#include <stdbool.h>

#define COMMIT_ID_SIZE 65 /* with the terminator */

/* Returns false for NULL, and for the all-zero id that means a deleted ref. */
bool commit_id_is_valid(const char *id);
