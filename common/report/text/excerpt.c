#include "common/report/text/excerpt.h"

#include <stdlib.h>
#include <string.h>

#include "common/protocol/result.h"
#include "common/util/text.h"

/* A detail keeps less than this of either end, so it never shows where the ends are joined. */
#define END_SIZE ((size_t)RESULT_DETAIL_LIMIT)

void excerpt_append(struct excerpt *excerpt, const char *bytes, size_t length)
{
    struct buffer *text = &excerpt->text;
    for (; !text->length && length && *bytes && strchr(" \t\r\n", *bytes); length--)
        bytes++;
    buffer_append(text, bytes, length);
    if (text->length > 4 * END_SIZE) {
        memmove(text->data + END_SIZE, text->data + text->length - END_SIZE, END_SIZE);
        buffer_truncate(text, 2 * END_SIZE);
    }
}

void excerpt_add_line(struct excerpt *excerpt, const struct line *line, const char *text)
{
    if (line->overwritten)
        return;
    excerpt_append(excerpt, text, strlen(text));
    if (!line->unfinished)
        excerpt_append(excerpt, "\n", 1);
}

void excerpt_clear(struct excerpt *excerpt)
{
    buffer_truncate(&excerpt->text, 0);
}

void excerpt_free(struct excerpt *excerpt)
{
    buffer_free(&excerpt->text);
}

static void add_within(struct buffer *detail, const struct excerpt *excerpt, size_t limit)
{
    if (!excerpt || !excerpt->text.length)
        return;
    char *short_text = result_text_shortened(excerpt->text.data, limit);
    char *trimmed = text_trimmed(short_text, strlen(short_text));
    buffer_separate(detail, "\n");
    buffer_add(detail, trimmed);
    free(trimmed);
    free(short_text);
}

char *excerpt_detail(const struct excerpt *trace, const struct excerpt *output)
{
    struct buffer detail = {0};
    size_t reserved = output && output->text.length ? output->text.length + 1 : 0;
    if (reserved > RESULT_DETAIL_LIMIT / 4)
        reserved = RESULT_DETAIL_LIMIT / 4;
    add_within(&detail, trace, RESULT_DETAIL_LIMIT - reserved);
    add_within(&detail, output, RESULT_DETAIL_LIMIT - detail.length - (detail.length != 0));
    return buffer_take(&detail);
}
