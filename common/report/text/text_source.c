#include "common/report/text/text_source.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "common/util/text.h"

static void read_chunk(struct text_source *source, struct buffer *into)
{
    char chunk[TEXT_SOURCE_CHUNK];
    size_t length = 0;
    while (length < sizeof(chunk) && !source->ended) {
        ssize_t count = read(source->fd, chunk + length, sizeof(chunk) - length);
        if (count > 0) {
            length += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            source->failure = count ? errno : 0;
            source->ended = true;
        }
    }
    buffer_append(into, chunk, length);
}

/* Without a byte-order mark, UTF-16 is detected by the zero bytes in its first two characters. */
static const char *detect_utf16(const struct buffer *text)
{
    const char *first_bytes = text->data;
    if (text->length >= 2 && memcmp(first_bytes, "\xff\xfe", 2) == 0)
        return "UTF-16LE";
    if (text->length >= 2 && memcmp(first_bytes, "\xfe\xff", 2) == 0)
        return "UTF-16BE";
    if (text->length >= 4 && first_bytes[0] && !first_bytes[1] && first_bytes[2] && !first_bytes[3])
        return "UTF-16LE";
    if (text->length >= 4 && !first_bytes[0] && first_bytes[1] && !first_bytes[2] && first_bytes[3])
        return "UTF-16BE";
    return NULL;
}

static void convert(struct text_source *source)
{
    char *in = source->raw.data;
    size_t in_left = source->raw.length;
    while (in_left >= 2) {
        char chunk[4096];
        char *out = chunk;
        size_t out_left = sizeof(chunk);
        bool failed = iconv(source->converter, &in, &in_left, &out, &out_left) == (size_t)-1;
        int reason = failed ? errno : 0;
        buffer_append(&source->text, chunk, sizeof(chunk) - out_left);
        if (reason == EINVAL) /* half of a surrogate pair; the next read has the rest */
            break;
        if (reason == EILSEQ) {
            buffer_add(&source->text, "\xef\xbf\xbd");
            in += 2;
            in_left -= 2;
        }
    }
    buffer_drop_front(&source->raw, source->raw.length - in_left);
}

static void detect_encoding(struct text_source *source)
{
    const char *encoding = detect_utf16(&source->text);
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
    read_chunk(source, source->converts ? &source->raw : &source->text);
    if (source->converts)
        convert(source);
    else if (!source->started)
        detect_encoding(source);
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
