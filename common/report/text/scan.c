#include "common/report/text/scan.h"

#include <string.h>

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool is_word(char character)
{
    char lower = (char)(character | 0x20);
    return (lower >= 'a' && lower <= 'z') || is_digit(character) || character == '_' ||
           character == '-' || character == '.' || (character & 0x80);
}

static const char *after_spaces(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

static const char *after_digits(const char *text, int64_t *number)
{
    int64_t value = 0;
    if (!is_digit(*text))
        return NULL;
    for (; is_digit(*text); text++) {
        if (number)
            value = value < INT32_MAX / 10 ? value * 10 + (*text - '0') : INT32_MAX;
    }
    if (number)
        *number = value;
    return text;
}

static const char *after_class(const char *text, char class, int64_t *number)
{
    const char *end = text;
    switch (class) {
    case 'd':
        return after_digits(text, number);
    case 'f':
        end = after_digits(text, NULL);
        return end && (*end == '.' || *end == ',') && is_digit(end[1]) ? after_digits(end + 1, NULL)
                                                                       : end;
    case 'w':
        while (is_word(*end))
            end++;
        return end > text ? end : NULL;
    case '_':
        return after_spaces(text);
    default:
        return *text == class ? text + 1 : NULL;
    }
}

const char *scan_rest(const char *text, const char *pattern, int64_t *number)
{
    int64_t last = 0;
    for (; text && *pattern; pattern++) {
        if (*pattern == '%' && pattern[1] == '*') {
            pattern += 2;
            text = strchr(text, *pattern);
            text = text ? text + 1 : NULL;
        } else if (*pattern == '%') {
            text = after_class(text, *++pattern, number ? &last : NULL);
        } else if (*pattern == ' ') {
            text = *text == ' ' || *text == '\t' ? after_spaces(text) : NULL;
        } else if (*pattern == '$' && !pattern[1]) {
            text = *text ? NULL : text;
        } else {
            text = *text == *pattern ? text + 1 : NULL;
        }
    }
    if (text && number)
        *number = last;
    return text;
}

const char *scan_find(const char *text, const char *pattern)
{
    for (; (text = strchr(text, *pattern)); text++) {
        if (scan(text + 1, pattern + 1))
            return text;
    }
    return NULL;
}
