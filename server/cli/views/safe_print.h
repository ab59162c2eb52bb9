/* Prints text that came from jobs or other users without letting it control the terminal. */
#pragma once

#include <stdio.h>

#include "common/util/mem.h"

/* Prints one line, with its control characters replaced, and flushes the stream. */
void safe_print_line(FILE *stream, const char *format, ...) PRINTF_LIKE(2);
