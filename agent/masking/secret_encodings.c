#include "agent/masking/secret_encodings.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/text.h"

#define FIRST_SURROGATE 0xd800
#define SECOND_SURROGATE 0xdc00
#define FIRST_WIDE_CODE 0x10000
#define SHORTEST_BASE64 7

struct style {
    const char *quotes; /* these characters, and the backslash, get a backslash before them */
    const char *number_format; /* for a character that is written as a number */
    enum { NUMBERS_CONTROLS, NUMBERS_BYTES, NUMBERS_UTF16, NUMBERS_CODE_POINTS } numbers;
    const char *markup; /* these characters are also written as numbers */
};

/* The first OUTER_STYLES are also applied to the output of every style. */
static const struct style STYLES[] = {
    {"\"", "\\u%04x", NUMBERS_CONTROLS, ""},                    /* JSON */
    {"'", "\\x%02x", NUMBERS_CONTROLS, ""},                     /* Python's repr */
    {"", "\\x%02x", NUMBERS_CONTROLS, ""},                      /* the same, in double quotes */
    {"'", "\\x%02x", NUMBERS_BYTES, ""},                        /* Python's bytes */
    {"", "\\x%02x", NUMBERS_BYTES, ""},                         /* the same, in double quotes */
    {"\"", "\\x%02X", NUMBERS_BYTES, ""},                       /* GoogleTest */
    {"\"", "\\u%04x", NUMBERS_UTF16, ""},                       /* Python's JSON */
    {"\"", "\\u%04x", NUMBERS_CONTROLS, "<>&"},                 /* Go's */
    {"", "\\x%02x", NUMBERS_CODE_POINTS, ""},                   /* pytest's parameters */
    {"'", "\\x%02x", NUMBERS_CODE_POINTS, ""},                  /* Python's ascii() */
    {" !\"$&'()*,;<>?[]^`{|}", "\\%03o", NUMBERS_CONTROLS, ""}, /* bash's printf %q */
};
#define OUTER_STYLES 2

static void add_code_point(struct buffer *out, const struct style *style, const char *bytes,
                           size_t length)
{
    unsigned code = (unsigned char)*bytes & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)bytes[i] & 0x3f);
    const char *number_format = style->number_format;
    if (style->numbers == NUMBERS_CODE_POINTS && code > 0xff) {
        number_format = code >= FIRST_WIDE_CODE ? "\\U%08x" : "\\u%04x";
    } else if (code >= FIRST_WIDE_CODE) {
        buffer_printf(out, number_format, FIRST_SURROGATE + ((code - FIRST_WIDE_CODE) >> 10));
        code = SECOND_SURROGATE + (code & 0x3ff);
    }
    buffer_printf(out, number_format, code);
}

static char *escape(const char *text, const struct style *style)
{
    static const char controls[] = "\t\n\r";
    struct buffer out = {0};
    for (const char *at = text, *end = text + strlen(text); at < end;) {
        unsigned char byte = (unsigned char)*at;
        const char *control = strchr(controls, byte);
        size_t wide = style->numbers >= NUMBERS_UTF16 && byte >= 0x80
                          ? text_char_length(at, (size_t)(end - at))
                          : 0;
        if (wide)
            add_code_point(&out, style, at, wide);
        else if (control)
            buffer_printf(&out, "\\%c", "tnr"[control - controls]);
        else if (byte == '\\' || strchr(style->quotes, byte))
            buffer_printf(&out, "\\%c", byte);
        else if (byte < ' ' || strchr(style->markup, byte) ||
                 (byte >= 0x7f && style->numbers == NUMBERS_BYTES))
            buffer_printf(&out, style->number_format, byte);
        else
            buffer_add_char(&out, *at);
        at += wide ? wide : 1;
    }
    return buffer_take(&out);
}

/* Quotes the text as `set -x` does. */
static char *quote_for_shell(const char *text)
{
    struct strings parts = {0};
    strings_split(&parts, text, '\'');
    char *quoted = strings_join(&parts, "'\\''");
    strings_free(&parts);
    return quoted;
}

static void add_unique(struct strings *encodings, char *encoding)
{
    if (strings_contain(encodings, encoding))
        free(encoding);
    else
        strings_take(encodings, encoding);
}

void secret_encodings_add(struct strings *encodings, const char *text)
{
    struct strings own = {0}; /* a separate list keeps deduplication from being quadratic */
    add_unique(&own, mem_strdup(text));
    add_unique(&own, quote_for_shell(text));
    for (size_t i = 0; i < ARRAY_SIZE(STYLES); i++) {
        char *once = escape(text, &STYLES[i]);
        for (size_t j = 0; j < OUTER_STYLES; j++)
            add_unique(&own, escape(once, &STYLES[j]));
        add_unique(&own, once);
    }
    for (size_t i = 0; i < own.count; i++)
        strings_add(encodings, own.items[i]);
    strings_free(&own);
}

/* Encodes `offset` filler bytes, the text and the suffix. The caller frees the result. */
static char *encode_base64(size_t offset, const char *text, const char *suffix)
{
    char *plain = mem_printf("%*s%s%s", (int)offset, "", text, suffix);
    size_t size = sodium_base64_ENCODED_LEN(strlen(plain), sodium_base64_VARIANT_ORIGINAL);
    char *encoded = sodium_bin2base64(mem_alloc(size), size, (const unsigned char *)plain,
                                      strlen(plain), sodium_base64_VARIANT_ORIGINAL);
    free(plain);
    return encoded;
}

static void add_if_long(struct strings *encodings, const char *start, size_t length)
{
    if (length >= SHORTEST_BASE64)
        strings_take(encodings, mem_strndup(start, length));
}

void secret_encodings_add_base64(struct strings *encodings, const char *text)
{
    for (size_t offset = 0; offset < 3; offset++) {
        /* A character holds 6 bits. These are the ones that depend on the text alone. */
        size_t first = (offset * 8 + 5) / 6, end = (offset + strlen(text)) * 8 / 6;
        char *alone = encode_base64(offset, text, ""), *echoed = encode_base64(offset, text, "\n");
        add_if_long(encodings, alone + first, end - first);
        /* If the text ends the data, as it usually does, the last characters are known too. */
        add_if_long(encodings, alone + first, strlen(alone + first));
        add_if_long(encodings, echoed + first, strlen(echoed + first));
        free(alone);
        free(echoed);
    }
}
