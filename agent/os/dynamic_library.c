#include "agent/os/dynamic_library.h"

#include <dlfcn.h>
#include <string.h>

#include "common/util/text.h"

/* A missing dependency is reported under its own name, and means a broken, not absent, driver. */
bool dynamic_library_is_absent(const char *name, const char *cause)
{
    if (!text_starts_with(cause, "dlopen("))
        return text_starts_with(cause, name) && strstr(cause, "No such file");
    /* macOS lists each path that it tried, with the reason for rejecting it in parentheses. */
    if (strstr(cause, "Library not loaded"))
        return false;
    for (const char *why = cause; (why = strstr(why, "' (")); why++) {
        if (!text_starts_with(why, "' (no such file"))
            return false;
    }
    return strstr(cause, "(no such file") || strstr(cause, "): image not found");
}

void *dynamic_library_open(const char *name, struct error *error)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *cause = dlerror();
        error_set(error, dynamic_library_is_absent(name, cause) ? ERROR_NOT_FOUND : ERROR_SYSTEM,
                  "%s", cause);
    }
    return library;
}

bool dynamic_library_bind(void *library, const struct library_symbol *symbols, void *functions,
                          struct error *error)
{
    for (; symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (address)
            memcpy((char *)functions + symbols->offset, &address, sizeof(address));
        else if (!symbols->optional)
            return error_set(error, ERROR_REFUSED, "the driver lacks %s; upgrade it",
                             symbols->name);
    }
    return true;
}
