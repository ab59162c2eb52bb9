/* Reads a value that must never be an argument, where other users and a shell's history see it. */
#pragma once

#include "common/util/error.h"

/*
 * From a file, or from standard input if path is "-"; a terminal is asked for one line, unechoed.
 * Drops a byte-order mark and one final line break. For the caller to free, or NULL.
 */
char *secret_input_read(const char *path, const char *what, struct error *error);
