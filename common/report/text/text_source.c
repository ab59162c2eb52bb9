#include "common/report/text/text_source.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "common/util/text.h"

static void read_piece(struct text_source *source, struct buffer *into)
{
    char piece[TEXT_SOURCE_CHUNK];
    size_t length = 0;
    while (length < sizeof(piece) && !source->ended) {
        ssize_t count = read(source->fd, piece + length, sizeof(piece) - length);
        if (count > 0) {
            length += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            source->failure = count ? errno : 0;
            source->ended = true;
        }
    }
    buffer_append(into, piece, length);
}

/* Without a mark, UTF-16 shows in the zero half of its first two characters. */
static const char *wide_encoding(const struct buffer *text)
{
    const char *start = text->data;
    if (text->length >= 2 && memcmp(start, "\xff\xfe", 2) == 0)
        return "UTF-16LE";
    if (text->length >= 2 && memcmp(start, "\xfe\xff", 2) == 0)
        return "UTF-16BE";
    if (text->length >= 4 && start[0] && !start[1] && start[2] && !start[3])
        return "UTF-16LE";
    if (text->length >= 4 && !start[0] && start[1] && !start[2] && start[3])
        return "UTF-16BE";
    return NULL;
}

static void convert(struct text_source *source)
{
    char *in = source->raw.data;
    size_t in_left = source->raw.length;
    while (in_left >= 2) {
        char piece[4096];
        char *out = piece;
        size_t out_left = sizeof(piece);
        bool failed = iconv(source->converter, &in, &in_left, &out, &out_left) == (size_t)-1;
        int reason = failed ? errno : 0;
        buffer_append(&source->text, piece, sizeof(piece) - out_left);
        if (reason == EINVAL) /* half a surrogate pair: the rest comes with the next read */
            break;
        if (reason == EILSEQ) {
            buffer_add(&source->text, "\xef\xbf\xbd");
            in += 2;
            in_left -= 2;
        }
    }
    buffer_drop_front(&source->raw, source->raw.length - in_left);
}

static void start(struct text_source *source)
{
    const char *encoding = wide_encoding(&source->text);
    source->started = true;
    if (encoding) {
        source->converter = iconv_open("UTF-8", encoding);
        source->converts = (intptr_t)source->converter != -1;
    }
    if (source->converts) {
        source->raw = source->text;
        source->text = (struct buffer){0};
        convert(source);
    }
    const char *text = buffer_text(&source->text);
    buffer_drop_front(&source->text, (size_t)(text_skip_bom(text) - text));
}

void text_source_fill(struct text_source *source)
{
    read_piece(source, source->converts ? &source->raw : &source->text);
    if (source->converts)
        convert(source);
    else if (!source->started)
        start(source);
}

bool text_source_close(struct text_source *source, struct error *error)
{
    if (source->converts)
        iconv_close(source->converter);
    buffer_free(&source->raw);
    buffer_free(&source->text);
    errno = source->failure;
    return !source->failure || error_errno(error, "it cannot be read");
}
