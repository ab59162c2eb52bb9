#include "common/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "common/util/buffer.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

char *text_trimmed(const char *text, size_t length)
{
    while (length && isspace((unsigned char)text[0])) {
        text++;
        length--;
    }
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return mem_strndup(text, length);
}

const char *text_skip_bom(const char *text)
{
    return text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

char *text_decoded(const char *bytes, size_t length)
{
    bool is_utf16 = length >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
    if (!is_utf16) {
        size_t mark = length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
        return memchr(bytes, 0, length) ? NULL : mem_strndup(bytes + mark, length - mark);
    }
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return NULL;
    size_t room = 2 * length;
    char *text = mem_alloc(room + 1);
    char *in = (char *)bytes, *out = text;
    bool ok =
        iconv(converter, &in, &length, &out, &room) != (size_t)-1 && text + strlen(text) == out;
    iconv_close(converter);
    if (ok)
        return text;
    free(text);
    return NULL;
}

char *text_lower(char *text)
{
    for (char *at = text; *at; at++) {
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
    }
    return text;
}

bool text_to_int(const char *text, int64_t *value)
{
    const char *digits = text + (text[0] == '-' || text[0] == '+');
    if (!isdigit((unsigned char)digits[0]))
        return false;
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || *end)
        return false;
    *value = parsed;
    return true;
}

size_t text_char_length(const char *bytes, size_t available)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *in = (const unsigned char *)bytes;
    if (in[0] < 0x80)
        return 1;
    size_t length = in[0] >= 0xf0 ? 4 : in[0] >= 0xe0 ? 3 : 2;
    if (in[0] < 0xc2 || in[0] > 0xf4 || length > available)
        return 0;
    uint32_t code = in[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (in[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < lowest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

bool text_is_utf8(const char *bytes, size_t length)
{
    for (size_t at = 0, step; at < length; at += step) {
        step = text_char_length(bytes + at, length - at);
        if (!step)
            return false;
    }
    return true;
}

bool text_is_one_line(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == 0x7f)
            return false;
    }
    return text_is_utf8(text, strlen(text));
}

char *text_repaired(const char *bytes, size_t length)
{
    struct buffer out = {0};
    for (size_t at = 0; at < length;) {
        size_t step = bytes[at] ? text_char_length(bytes + at, length - at) : 0;
        if (step)
            buffer_append(&out, bytes + at, step);
        else
            buffer_add(&out, REPLACEMENT_CHARACTER);
        at += step ? step : 1;
    }
    return buffer_take(&out);
}

char *text_printable(const char *text)
{
    char *repaired = text_repaired(text, strlen(text));
    struct buffer out = {0};
    for (const char *at = repaired; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == 0x1b && at[1] == '[') {
            at += 1 + strspn(at + 2, "0123456789;:?");
            at += isalpha((unsigned char)at[1]) != 0;
        } else if (byte == 0xc2 && (unsigned char)at[1] < 0xa0) { /* the C1 controls */
            buffer_add_char(&out, ' ');
            at++;
        } else if (byte < 0x20 || byte == 0x7f) {
            buffer_add_char(&out, ' ');
        } else {
            buffer_add_char(&out, *at);
        }
    }
    free(repaired);
    return buffer_take(&out);
}

const char *text_find_last(const char *bytes, char wanted, size_t length)
{
    while (length-- > 0) {
        if (bytes[length] == wanted)
            return bytes + length;
    }
    return NULL;
}

size_t text_truncated_length(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    while (length && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

void text_copy_truncated(char *to, size_t size, const char *text)
{
    size_t length = text ? text_truncated_length(text, size - 1) : 0;
    if (length)
        memcpy(to, text, length);
    to[length] = '\0';
}

static locale_t utf8_locale; /* 0 if the system has none */

static void open_utf8_locale(void)
{
    static const char *const names[] = {"C.UTF-8", "en_US.UTF-8", "UTF-8"};
    for (size_t i = 0; !utf8_locale && i < ARRAY_SIZE(names); i++)
        utf8_locale = newlocale(LC_CTYPE_MASK, names[i], (locale_t)0);
}

/* A character whose width is unknown counts as one column. */
static size_t char_width(const char *bytes, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (length < 2)
        return 1;
    pthread_once(&once, open_utf8_locale);
    if (!utf8_locale)
        return 1;
    wchar_t character = 0;
    locale_t previous = uselocale(utf8_locale);
    int width =
        mbrtowc(&character, bytes, length, &(mbstate_t){0}) == length ? wcwidth(character) : 1;
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

/* Measures the longest prefix that fits in limit columns. Returns its length and sets *width. */
static size_t measure_prefix(const char *text, size_t limit, size_t *width)
{
    size_t at = 0, end = strlen(text);
    for (*width = 0; at < end;) {
        size_t length = text_char_length(text + at, end - at);
        size_t columns = char_width(text + at, length);
        if (*width + columns > limit)
            break;
        *width += columns;
        at += length ? length : 1;
    }
    return at;
}

size_t text_width(const char *text)
{
    size_t width;
    measure_prefix(text, SIZE_MAX, &width);
    return width;
}

size_t text_length_for_width(const char *text, size_t columns)
{
    size_t width;
    return measure_prefix(text, columns, &width);
}

const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

int text_index(const char *const *names, const char *word)
{
    for (int i = 0; word && names[i]; i++) {
        if (strcmp(names[i], word) == 0)
            return i;
    }
    return -1;
}

/* Returns the Levenshtein distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t b_length = strlen(b);
    size_t *row = mem_alloc((b_length + 1) * sizeof(*row));
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            bool differ = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            size_t gap = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            size_t change = diagonal + differ;
            diagonal = row[j];
            row[j] = change < gap ? change : gap;
        }
    }
    size_t distance = row[b_length];
    free(row);
    return distance;
}

const char *text_nearest(const char *const *names, const char *word)
{
    const char *nearest = NULL;
    size_t limit = strlen(word) > 3 ? 3 : 2;
    for (; *names; names++) {
        size_t distance = edit_distance(word, *names);
        if (distance < limit) {
            limit = distance;
            nearest = *names;
        }
    }
    return nearest;
}

char *text_choices(const char *const *names)
{
    struct buffer out = {0};
    for (; *names; names++) {
        buffer_separate(&out, names[1] ? ", " : " or ");
        buffer_add(&out, *names);
    }
    return buffer_take(&out);
}
