/*
 * Reads a secret. Secrets are never arguments, which other users and the shell's history can see.
 */
#pragma once

#include "common/util/error.h"

/*
 * Reads from a file, or from standard input if path is "-". On a terminal, it prompts for one line
 * without echo. It removes a byte-order mark and one final newline. Returns the text, which the
 * caller frees, or NULL on error.
 */
char *secret_input_read(const char *path, const char *what, struct error *error);
