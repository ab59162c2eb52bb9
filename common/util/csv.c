#include "common/util/csv.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

/* Spreadsheets in East Asian locales read the full-width signs as the plain ones. */
static bool starts_formula(const char *text)
{
    static const char *const signs[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
    text += strspn(text, " \"");
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
        if (text_starts_with(text, signs[i]))
            return true;
    }
    return false;
}

void csv_add_text(struct buffer *out, const char *text)
{
    if (!text)
        return;
    char *line = text_printable(text);
    buffer_add_char(out, '"');
    for (const char *at = line; *at; at++) {
        /* In locales that separate cells with ';', a cell starts there despite the quotes. */
        if ((at == line || at[-1] == ';') && starts_formula(at))
            buffer_add_char(out, '\'');
        if (*at == '"')
            buffer_add_char(out, '"');
        buffer_add_char(out, *at);
    }
    buffer_add_char(out, '"');
    free(line);
}
