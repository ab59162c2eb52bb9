#include "agent/masking/secret_match.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

#define LONGEST_REFERENCE 12 /* "&#x0010FFFF;" */
/* The longest indentation or prefix, such as CTest's "12: ", on a line of wrapped base64. */
#define LONGEST_PREFIX 64

/* ---- XML's references ---- */

static void encode_utf8(unsigned long code, char character[5])
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    character[0] = (char)(leads[more] | code >> (6 * more));
    for (int i = 1; i <= more; i++)
        character[i] = (char)(0x80 | ((code >> (6 * (more - i))) & 0x3f));
    character[more + 1] = '\0';
}

/* Returns the code point that "amp" or "#38" stands for, or 0. */
static unsigned long code_of(const char *name)
{
    static const char *const names[] = {"amp", "lt", "gt", "quot", "apos", NULL};
    int known = text_index(names, name);
    if (known >= 0)
        return (unsigned char)"&<>\"'"[known];
    if (name[0] != '#')
        return 0;
    char *end;
    bool is_hex = name[1] == 'x';
    unsigned long code = strtoul(name + 1 + is_hex, &end, is_hex ? 16 : 10);
    return !*end && code <= 0x10ffff ? code : 0;
}

/* Reads the reference that starts the bytes, and returns its length. */
static long read_reference(const char *bytes, size_t available, char character[5])
{
    char name[LONGEST_REFERENCE] = "";
    for (size_t at = 1; at < LONGEST_REFERENCE; at++) {
        if (at == available)
            return SECRET_UNDECIDED;
        if (bytes[at] == ';') {
            encode_utf8(code_of(name), character);
            return *character ? (long)at + 1 : SECRET_NO_MATCH;
        }
        if (!isalnum((unsigned char)bytes[at]) && bytes[at] != '#')
            break;
        name[at - 1] = bytes[at];
    }
    return SECRET_NO_MATCH;
}

/* ---- One character ---- */

/* Reads the "%2F" that starts the bytes, and returns its length. */
static long read_percent(const char *bytes, size_t available, char character[5])
{
    for (size_t at = 1; at < 3; at++) {
        if (at == available)
            return SECRET_UNDECIDED;
        if (!isxdigit((unsigned char)bytes[at]))
            return SECRET_NO_MATCH;
    }
    character[0] = (char)strtol((const char[]){bytes[1], bytes[2], '\0'}, NULL, 16);
    character[1] = '\0';
    return *character ? 3 : SECRET_NO_MATCH;
}

/* Returns the other byte that may stand for `wanted`, or `wanted` itself if there is none. */
static char alternative(const struct secret_pattern *pattern, char wanted)
{
    if (pattern->is_base64)
        return (char)(wanted == '+' ? '-' : wanted == '/' ? '_' : wanted);
    return (char)(wanted == ' ' ? '+' : wanted);
}

/* Matches the character at offset `at`, and advances *wanted. Returns its length in the input. */
static long match_character(const struct secret_pattern *pattern, const char **wanted,
                            const struct secret_input *input, size_t at, bool decodes)
{
    const char *bytes = input->bytes + at;
    size_t available = input->length - at;
    if (!available)
        return SECRET_UNDECIDED;
    char character[5];
    long length = !decodes                         ? SECRET_NO_MATCH
                  : *bytes == '%'                  ? read_percent(bytes, available, character)
                  : *bytes == '&' && input->is_xml ? read_reference(bytes, available, character)
                                                   : SECRET_NO_MATCH;
    /* A URL inside another URL is encoded twice, so that "/" becomes "%252F". */
    if (length > 0 && *bytes == '%' && *character == '%' && **wanted != '%') {
        length = read_percent(bytes + 2, available - 2, character);
        length += length > 0 ? 2 : 0;
    }
    if (length == SECRET_UNDECIDED && !input->is_complete)
        return SECRET_UNDECIDED;
    if (length > 0 && text_starts_with(*wanted, character)) {
        *wanted += strlen(character);
        return length;
    }
    if (*bytes != **wanted && *bytes != alternative(pattern, **wanted))
        return SECRET_NO_MATCH;
    ++*wanted;
    return 1;
}

/* ---- A pattern ---- */

bool secret_match_is_base64(char c)
{
    return isalnum((unsigned char)c) || c == '+' || c == '/' || c == '-' || c == '_';
}

/* Returns the length of the line break at offset `at`, which may be escaped or encoded. */
static long read_line_break(const struct secret_input *input, size_t at)
{
    static const char *const breaks[] = {"\n", "\r\n", "\\n", "\\r\\n", "&#10;", "%0A"};
    size_t available = input->length - at;
    for (size_t i = 0; i < ARRAY_SIZE(breaks); i++) {
        size_t length = strlen(breaks[i]);
        if (memcmp(input->bytes + at, breaks[i], length < available ? length : available) == 0)
            return length <= available ? (long)length : SECRET_UNDECIDED;
    }
    return SECRET_NO_MATCH;
}

struct position {
    const char *wanted; /* the rest of the pattern */
    size_t at;          /* in the input */
    size_t column;
};

static long match_from(const struct secret_pattern *pattern, const struct secret_input *input,
                       struct position position, bool decodes);

/* Tries the rest of the pattern at each word near the start of the next line. */
static long match_next_line(const struct secret_pattern *pattern, const struct secret_input *input,
                            struct position position)
{
    long line_break = read_line_break(input, position.at);
    if (line_break <= 0)
        return line_break;
    size_t start = position.at + (size_t)line_break;
    for (size_t at = start; at <= start + LONGEST_PREFIX; at++) {
        if (at > start && input->bytes[at - 1] == '\n')
            break;
        if (at == input->length)
            return SECRET_UNDECIDED;
        if (at > start && secret_match_is_base64(input->bytes[at - 1]))
            continue;
        long end = match_from(pattern, input, (struct position){position.wanted, at}, true);
        if (end > 0 || (end == SECRET_UNDECIDED && !input->is_complete))
            return end;
    }
    return SECRET_NO_MATCH;
}

/* Returns where the match ends. */
static long match_from(const struct secret_pattern *pattern, const struct secret_input *input,
                       struct position position, bool decodes)
{
    for (; *position.wanted; position.column++) {
        long length = match_character(pattern, &position.wanted, input, position.at, decodes);
        /* Short lines are never joined. Otherwise the end of every log line would be delayed. */
        if (length == SECRET_NO_MATCH && pattern->is_base64 && position.at &&
            position.column >= SECRET_MATCH_WRAP_COLUMN)
            return match_next_line(pattern, input, position);
        if (length <= 0)
            return length;
        position.at += (size_t)length;
    }
    return (long)position.at;
}

long secret_match(const struct secret_pattern *pattern, const struct secret_input *input)
{
    struct position start = {pattern->text, 0, input->column};
    long length = match_from(pattern, input, start, true);
    /* A secret may itself contain "%25" or "&amp;", which is then not an encoding. */
    if (!pattern->is_base64 && (length != SECRET_UNDECIDED || input->is_complete)) {
        long literal = match_from(pattern, input, start, false);
        bool must_wait = literal == SECRET_UNDECIDED && !input->is_complete;
        length = must_wait || literal > length ? literal : length;
    }
    return length == SECRET_UNDECIDED && input->is_complete ? SECRET_NO_MATCH : length;
}

static void set_bytes(bool set[256], const char *bytes)
{
    for (; *bytes; bytes++)
        set[(unsigned char)*bytes] = true;
}

bool secret_match_second_bytes(const struct secret_pattern *pattern, char first, bool is_xml,
                               bool second[256])
{
    const char *text = pattern->text;
    bool is_escape = first == '%' || (first == '&' && is_xml);
    if (is_escape)
        set_bytes(second, first == '%' ? "0123456789abcdefABCDEF" : "#algq");
    if (first != text[0] && first != alternative(pattern, text[0]))
        return is_escape;
    if (!text[1])
        memset(second, true, 256);
    set_bytes(second, (const char[]){text[1], alternative(pattern, text[1]), '%', '&', '\0'});
    if (pattern->is_base64)
        set_bytes(second, "\n\r\\");
    return true;
}
