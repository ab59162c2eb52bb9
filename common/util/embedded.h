/* Files compiled into a program by tools/embed.sh. A table ends with a NULL name. */
#pragma once

#include <stddef.h>

struct embedded_file {
    const char *name; /* the file's name, without a directory */
    const char *data; /* followed by a NUL */
    size_t length;
};

const struct embedded_file *embedded_find(const struct embedded_file *files, const char *name);
