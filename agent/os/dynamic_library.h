/*
 * Loads a driver's shared library and fills a struct of function pointers. Only helper programs use
 * this. The long-lived agent never loads a driver.
 */
#pragma once

#include "common/util/error.h"

/* A table of symbols ends with a zeroed entry. */
struct library_symbol {
    const char *name;
    size_t offset;
    bool optional; /* if the library lacks it, the pointer is left unchanged */
};

/* Fails with ERROR_NOT_FOUND if the library is not installed. The library is never unloaded. */
void *dynamic_library_open(const char *name, struct error *error);
/* Returns whether a dlerror() message, from Linux or macOS, says that the library is missing. */
bool dynamic_library_is_absent(const char *name, const char *cause);
/* Stores each symbol's address at its offset in `functions`. */
bool dynamic_library_bind(void *library, const struct library_symbol *symbols, void *functions,
                          struct error *error);
