#include "common/report/text/xml_repair.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/map.h"
#include "common/util/text.h"

/* This much input holds a whole declaration, character reference or character. */
#define LOOKAHEAD 256
/* A long value keeps about this much of its start, and at least as much of its end. */
#define VALUE_END_SIZE ((size_t)16384)
#define REPLACEMENT "\xef\xbf\xbd"

static bool is_allowed(unsigned long code)
{
    return code == '\t' || code == '\n' || code == '\r' || (code >= 0x20 && code < 0xd800) ||
           (code >= 0xe000 && code < 0xfffe) || (code >= 0x10000 && code <= 0x10ffff);
}

static const char *replacement_for(unsigned long code)
{
    return code == 0x1b ? XML_REPAIR_ESCAPE : REPLACEMENT;
}

/* Each function from here to step() handles the input at `at`, and returns the length consumed. */

static size_t put(struct buffer *out, const char *text, size_t taken)
{
    buffer_add(out, text);
    return taken;
}

static size_t clean_reference(const char *at, struct buffer *out)
{
    static const char *const known[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&apos;"};
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (text_starts_with(at, known[i]))
            return put(out, known[i], strlen(known[i]));
    }
    bool hex = at[1] == '#' && at[2] == 'x';
    char *end = NULL;
    unsigned long code = 0;
    if (at[1] == '#' && isxdigit((unsigned char)at[2 + hex]))
        code = strtoul(at + 2 + hex, &end, hex ? 16 : 10);
    if (!end || *end != ';' || end - at > 16)
        return put(out, "&amp;", 1);
    size_t length = (size_t)(end + 1 - at);
    if (!is_allowed(code))
        return put(out, replacement_for(code), length);
    buffer_append(out, at, length);
    return length;
}

static size_t clean_character(const struct xml_repair *repair, const char *at, struct buffer *out)
{
    unsigned char byte = (unsigned char)*at;
    size_t length = text_char_length(at, 4); /* the terminating NUL ends a truncated character */
    if (!length && repair->is_latin)
        buffer_append(out, (char[]){(char)(0xc0 | byte >> 6), (char)(byte & 0xbf)}, 2);
    else if (!length || (length == 1 && !is_allowed(byte)))
        buffer_add(out, replacement_for(byte));
    else if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf"))
        buffer_add(out, REPLACEMENT);
    else
        buffer_append(out, at, length);
    return length ? length : 1;
}

static size_t drop_until(struct xml_repair *repair, const char *end)
{
    repair->state = XML_IN_DROPPED;
    repair->dropped_end = end;
    return 2;
}

/* The declared encoding is often wrong, so it applies only to bytes that are not valid UTF-8. */
static size_t open_declaration(struct xml_repair *repair, const char *at)
{
    char *text = mem_strndup(at, strnlen(at, LOOKAHEAD));
    text[strcspn(text, ">")] = '\0';
    repair->is_latin |=
        strcasestr(text, "iso-8859-1") || strcasestr(text, "1252") || strcasestr(text, "latin");
    free(text);
    return drop_until(repair, ">");
}

static size_t open_markup(struct xml_repair *repair, const char *at, struct buffer *out)
{
    if (at[1] == '?')
        return open_declaration(repair, at);
    if (at[1] == '!' && text_starts_with(at, "<![CDATA[")) {
        repair->state = XML_IN_CDATA;
        return put(out, "<![CDATA[", strlen("<![CDATA["));
    }
    if (at[1] == '!')
        return drop_until(repair, text_starts_with(at, "<!--") ? "-->" : ">");
    if (at[1] && !isalpha((unsigned char)at[1]) && at[1] != '/' && at[1] != '_')
        return put(out, "&lt;", 1);
    repair->state = XML_IN_TAG;
    repair->tag_length = 0;
    repair->is_result_tag = strncasecmp(at, "<failure", strlen("<failure")) == 0 ||
                            strncasecmp(at, "<error", strlen("<error")) == 0 ||
                            strncasecmp(at, "<skipped", strlen("<skipped")) == 0;
    return put(out, "<", 1);
}

static size_t step_dropped(struct xml_repair *repair, const char *at, struct buffer *out)
{
    if (text_starts_with(at, repair->dropped_end)) {
        repair->state = XML_IN_TEXT;
        return strlen(repair->dropped_end);
    }
    if (!repair->dropped_end[1] && text_starts_with(at, "<!ENTITY"))
        repair->rejection = "it declares XML entities, which can expand without bound; write the "
                            "report without them";
    return put(out, *at == '\n' ? "\n" : "", 1); /* keeps line numbers in errors correct */
}

static size_t close_value(struct xml_repair *repair, struct buffer *out)
{
    const char *end = buffer_text(&repair->value_end);
    if (repair->value_hash) {
        /* Resume at a whole reference and character. The hash keeps long names distinct. */
        const char *semicolon = memchr(end, ';', 16);
        end = semicolon ? semicolon + 1 : end;
        while ((*end & 0xc0) == 0x80)
            end++;
        buffer_printf(out, "[... %08" PRIx32 " ...]", repair->value_hash);
    }
    buffer_add(out, end);
    buffer_add_char(out, repair->quote);
    buffer_truncate(&repair->value_end, 0);
    repair->state = XML_IN_TAG;
    return 1;
}

static size_t step_tag(struct xml_repair *repair, const char *at, struct buffer *out)
{
    if (*at == '>') {
        repair->state = XML_IN_TEXT;
    } else if (*at == '"' || *at == '\'') {
        repair->state = XML_IN_VALUE;
        repair->quote = *at;
        repair->value_length = 0;
        repair->value_hash = 0;
    }
    return clean_character(repair, at, out);
}

/* Handles one special character, or the markup that it starts. */
static size_t step(struct xml_repair *repair, const char *at, struct buffer *out)
{
    bool ends_cdata = *at == ']' && text_starts_with(at, "]]>");
    if (repair->state == XML_IN_TAG)
        return step_tag(repair, at, out);
    if (repair->state == XML_IN_CDATA) {
        repair->state = ends_cdata ? XML_IN_TEXT : XML_IN_CDATA;
        return ends_cdata ? put(out, "]]>", 3) : clean_character(repair, at, out);
    }
    if (*at == '&')
        return clean_reference(at, out);
    if (*at == '<')
        return repair->state == XML_IN_TEXT ? open_markup(repair, at, out) : put(out, "&lt;", 1);
    return ends_cdata ? put(out, "]]&gt;", 3) : clean_character(repair, at, out);
}

static size_t copy_plain(const char *at, size_t available, struct buffer *out)
{
    static const bool is_markup[128] = {
        ['<'] = true, ['>'] = true, ['&'] = true, ['"'] = true, ['\''] = true, [']'] = true,
    };
    size_t length = 0;
    for (; length < available && length < 4096; length++) {
        unsigned char byte = (unsigned char)at[length];
        if (byte >= 0x80 || (byte < ' ' && byte != '\n') || is_markup[byte])
            break;
    }
    if (length)
        buffer_append(out, at, length);
    return length;
}

static size_t step_value(struct xml_repair *repair, const char *at, size_t available,
                         struct buffer *out)
{
    if (*at == repair->quote)
        return close_value(repair, out);
    struct buffer *end = &repair->value_end;
    struct buffer *into = repair->value_length < VALUE_END_SIZE ? out : end;
    size_t taken = copy_plain(at, available, into);
    taken = taken ? taken : step(repair, at, into);
    repair->value_length += taken;
    if (end->length > 2 * VALUE_END_SIZE) {
        repair->value_hash =
            (repair->value_hash * 31 + map_stable_hash(end->data, VALUE_END_SIZE)) | 1;
        buffer_drop_front(end, VALUE_END_SIZE);
    }
    return taken;
}

static size_t clean_next(struct xml_repair *repair, const char *at, size_t available,
                         struct buffer *out)
{
    if (repair->state == XML_IN_DROPPED)
        return step_dropped(repair, at, out);
    if (repair->state == XML_IN_VALUE)
        return step_value(repair, at, available, out);
    size_t taken = copy_plain(at, available, out);
    return taken ? taken : step(repair, at, out);
}

void xml_repair_add(struct xml_repair *repair, const char *bytes, size_t length, bool is_last,
                    struct buffer *out)
{
    buffer_append(&repair->pending, bytes, length);
    const char *text = repair->pending.data;
    length = repair->pending.length;
    /* No construct that needs lookahead continues past a line that ends with a tag. */
    bool is_complete = is_last || (length >= 2 && memcmp(text + length - 2, ">\n", 2) == 0);
    size_t end = is_complete ? length : length > LOOKAHEAD ? length - LOOKAHEAD : 0;
    size_t at = 0;
    while (at < end && !repair->rejection) {
        size_t before = out->length;
        at += clean_next(repair, text + at, end - at, out);
        if (repair->state == XML_IN_TAG || repair->state == XML_IN_VALUE)
            repair->tag_length += out->length - before;
        if (repair->tag_length > XML_REPAIR_TAG_LIMIT)
            repair->rejection =
                "a tag in it passes the limit of 1 MiB; put long text in an element";
    }
    buffer_drop_front(&repair->pending, at);

    /* If the report is truncated inside a result tag, close the tag so that the result counts. */
    if (is_last && repair->is_result_tag && repair->state == XML_IN_VALUE)
        close_value(repair, out);
    if (is_last && repair->is_result_tag && repair->state == XML_IN_TAG)
        buffer_add_char(out, '>');
}

void xml_repair_free(struct xml_repair *repair)
{
    buffer_free(&repair->value_end);
    buffer_free(&repair->pending);
}
