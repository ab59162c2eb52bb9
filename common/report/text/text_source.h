/* A file's text, a piece at a time, without its byte-order mark and out of UTF-16. Pipes work. */
#pragma once

#include <iconv.h>

#include "common/util/buffer.h"
#include "common/util/error.h"

#define TEXT_SOURCE_CHUNK 65536

/* Start with a zeroed struct and an fd, which stays the caller's. */
struct text_source {
    int fd;
    struct buffer text; /* read and not yet used: the caller drops what it is done with */
    bool ended;
    int failure; /* errno, if a read failed; that ends it too */
    bool started;
    bool converts;
    iconv_t converter;
    struct buffer raw; /* read, and not yet converted */
};

/* Appends the next piece to text, unless it has ended. Bytes that are not UTF-8 pass as they are.
 */
void text_source_fill(struct text_source *source);
/* Fails if a read did. */
bool text_source_close(struct text_source *source, struct error *error);
