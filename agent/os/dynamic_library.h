/* Opens a driver's library and fills a struct of function pointers. Never in the agent itself. */
#pragma once

#include "common/util/error.h"

/* A table ends with a zeroed entry. */
struct library_symbol {
    const char *name;
    size_t offset;
    bool optional; /* stays as it was if the library lacks it */
};

/* Fails with ERROR_NOT_FOUND if there is no such library. It is never closed. */
void *dynamic_library_open(const char *name, struct error *error);
/* Whether what dlerror() said, on Linux or macOS, means that there is no such library. */
bool dynamic_library_is_absent(const char *name, const char *cause);
bool dynamic_library_bind(void *library, const struct library_symbol *symbols, void *functions,
                  struct error *error);
