/* Reads a file or a pipe in chunks, removes any byte-order mark, and converts UTF-16 to UTF-8. */
#pragma once

#include <iconv.h>

#include "common/util/buffer.h"
#include "common/util/error.h"

#define TEXT_SOURCE_CHUNK 65536

/* Start with a zeroed struct and an fd. The caller keeps ownership of the fd. */
struct text_source {
    int fd;
    struct buffer text; /* the caller removes the text that it has consumed */
    bool ended;
    int failure; /* the errno of a failed read, which also ends the input */
    bool started;
    bool converts;
    iconv_t converter;
    struct buffer raw; /* UTF-16 that has not been converted yet */
};

/* Appends the next chunk to `text`, unless the input has ended. Invalid UTF-8 is not changed. */
void text_source_fill(struct text_source *source);
/* Frees the source. Fails if any read failed. */
bool text_source_close(struct text_source *source, struct error *error);
