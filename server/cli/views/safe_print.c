#include "server/cli/views/safe_print.h"

#include <stdlib.h>

#include "common/util/text.h"

void safe_print_line(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = mem_vprintf(format, arguments);
    va_end(arguments);
    char *safe = text_printable(line);
    fprintf(stream, "%s\n", safe);
    fflush(stream);
    free(safe);
    free(line);
}
