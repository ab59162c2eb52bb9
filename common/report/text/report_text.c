#include "common/report/text/report_text.h"

#include <stdlib.h>
#include <string.h>

#include "common/report/text/text_source.h"
#include "common/util/text.h"

#define CDATA_START "<![CDATA["
#define CDATA_END "]]>"
/* No character reference or delimiter is longer, so none is split if this much input follows. */
#define LOOKAHEAD 12

enum xml_state { IN_TEXT, IN_TAG, IN_CDATA };

/* Decodes a character reference if it is for an ASCII character. Returns the length consumed. */
static size_t add_reference(const char *at, struct buffer *out)
{
    static const char *const names[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (text_starts_with(at, names[i])) {
            buffer_add_char(out, "&<>\"'"[i]);
            return strlen(names[i]);
        }
    }
    char *end = NULL;
    bool is_hex = at[1] == '#' && at[2] == 'x';
    long code = at[1] == '#' ? strtol(at + 2 + is_hex, &end, is_hex ? 16 : 10) : 0;
    bool is_ascii = code > 0 && code < 0x80 && *end == ';' && end - at < LOOKAHEAD;
    buffer_add_char(out, (char)(is_ascii ? code : '&'));
    return is_ascii ? (size_t)(end + 1 - at) : 1;
}

/* Consumes one character, reference or delimiter. Returns its length. */
static size_t read_markup(enum xml_state *state, const char *at, struct buffer *out)
{
    if (*state == IN_TAG) {
        *state = *at == '>' ? IN_TEXT : IN_TAG;
    } else if (*state == IN_CDATA && text_starts_with(at, CDATA_END)) {
        *state = IN_TEXT;
        return strlen(CDATA_END);
    } else if (*state == IN_TEXT && text_starts_with(at, CDATA_START)) {
        *state = IN_CDATA;
        return strlen(CDATA_START);
    } else if (*state == IN_TEXT && *at == '<') {
        *state = IN_TAG;
        buffer_add_char(out, '\n');
    } else if (*state == IN_TEXT && *at == '&') {
        return add_reference(at, out);
    } else {
        buffer_add_char(out, *at);
    }
    return 1;
}

/* Moves the text that is ready from the source to out. */
static void extract_xml_text(enum xml_state *state, struct text_source *source, struct buffer *out)
{
    static const char *const stops[] = {[IN_TEXT] = "<&", [IN_TAG] = ">", [IN_CDATA] = "]"};
    const char *text = buffer_text(&source->text);
    size_t length = source->text.length, at = 0;
    while (at < length) {
        size_t plain = strcspn(text + at, stops[*state]);
        if (*state != IN_TAG)
            buffer_append(out, text + at, plain);
        at += plain;
        if (at == length || (!source->ended && length - at < LOOKAHEAD))
            break;
        at += read_markup(state, text + at, out);
    }
    buffer_drop_front(&source->text, at);
}

bool report_text_read(int fd, report_text_sink *sink, void *context, struct error *error)
{
    struct text_source source = {.fd = fd};
    struct buffer text = {0};
    enum xml_state state = IN_TEXT;
    text_source_fill(&source);
    const char *start = buffer_text(&source.text);
    bool is_xml = start[strspn(start, " \t\r\n")] == '<' &&
                  memmem(start, source.text.length, "testsuite", strlen("testsuite"));
    for (;; text_source_fill(&source)) {
        struct buffer *ready = is_xml ? &text : &source.text;
        if (is_xml)
            extract_xml_text(&state, &source, &text);
        sink(buffer_text(ready), ready->length, context);
        buffer_truncate(ready, 0);
        if (source.ended)
            break;
    }
    buffer_free(&text);
    return text_source_close(&source, error);
}
