#include "server/http/range.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Returns -1 if there is no number. A number that overflows becomes the largest value. */
static int64_t read_number(const char **cursor)
{
    if (!isdigit((unsigned char)**cursor))
        return -1;
    char *end;
    int64_t number = strtoll(*cursor, &end, 10);
    *cursor = end;
    return number;
}

enum range_result range_parse(const char *header, int64_t length, int64_t *start, int64_t *end)
{
    static const char unit[] = "bytes=";
    if (!header || strncasecmp(header, unit, strlen(unit)) != 0)
        return RANGE_IGNORED;
    const char *at = header + strlen(unit);
    int64_t first = read_number(&at);
    if (*at++ != '-')
        return RANGE_IGNORED;
    int64_t last = read_number(&at);
    if (*at || (first < 0 && last < 0) || (last >= 0 && last < first))
        return RANGE_IGNORED;

    *start = first >= 0 ? first : last < length ? length - last : 0;
    *end = first >= 0 && last >= 0 && last < length ? last + 1 : length;
    return *start < *end ? RANGE_PARTIAL : RANGE_UNSATISFIABLE;
}
