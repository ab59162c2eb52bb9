#include "common/protocol/version.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

/* Returns one part, or 0 after the last. Moves *cursor to the next part, or sets it to NULL. */
static unsigned long long next_part(const char **cursor)
{
    if (!*cursor)
        return 0;
    char *end;
    unsigned long long part = strtoull(*cursor, &end, 10);
    *cursor = end[0] == '.' && isdigit((unsigned char)end[1]) ? end + 1 : NULL;
    return part;
}

bool version_compare(const char *actual, const char *wanted, int *order)
{
    size_t actual_words = strcspn(actual, DIGITS);
    size_t wanted_words = strcspn(wanted, DIGITS);
    if (!actual[actual_words] || !wanted[wanted_words])
        return false;
    if (wanted_words &&
        (wanted_words != actual_words || strncasecmp(actual, wanted, wanted_words) != 0))
        return false;

    actual += actual_words;
    wanted += wanted_words;
    for (*order = 0; *order == 0 && (actual || wanted);) {
        unsigned long long a = next_part(&actual);
        unsigned long long b = next_part(&wanted);
        *order = (a > b) - (a < b);
    }
    return true;
}

bool version_is_plain(const char *text)
{
    return isdigit((unsigned char)text[0]) && !text[strspn(text, DIGITS ".")];
}
