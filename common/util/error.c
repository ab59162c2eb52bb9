#include "common/util/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

/* Takes ownership of text. A message may quote user input, so control characters are removed. */
static void set_message(struct error *error, char *text)
{
    char *line = text_printable(text);
    text_copy_truncated(error->message, sizeof(error->message), line);
    free(line);
    free(text);
}

bool error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->code = code;
    set_message(error, mem_vprintf(format, arguments));
    va_end(arguments);
    return false;
}

bool error_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    char *what = mem_vprintf(format, arguments);
    va_end(arguments);
    enum error_code code = number == ENOENT                       ? ERROR_NOT_FOUND
                           : number == ENOSPC || number == EDQUOT ? ERROR_NO_SPACE
                                                                  : ERROR_SYSTEM;
    error_set(error, code, "%s: %s", what, strerror(number));
    free(what);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *prefix = mem_vprintf(format, arguments);
    va_end(arguments);
    set_message(error, mem_printf("%s: %s", prefix, error->message));
    free(prefix);
    return false;
}

bool error_remedy(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *remedy = mem_vprintf(format, arguments);
    va_end(arguments);
    set_message(error, mem_printf("%s; %s", error->message, remedy));
    free(remedy);
    return false;
}
