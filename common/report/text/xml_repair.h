/*
 * Repairs the XML that test tools really write, so that a strict parser accepts it. It replaces the
 * bytes and references that XML forbids and escapes a stray "&" or "<". It drops declarations and
 * comments, so that the caller can wrap several root elements in one. It also shortens long
 * attributes, which the parser would buffer and rescan for each chunk. It streams in constant
 * memory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/util/buffer.h"

/* XML cannot contain an escape byte, so this symbol replaces it and colour codes are preserved. */
#define XML_REPAIR_ESCAPE "\xe2\x90\x9b"
#define XML_REPAIR_TAG_LIMIT ((size_t)1 << 20)

enum xml_repair_state { XML_IN_TEXT, XML_IN_TAG, XML_IN_VALUE, XML_IN_CDATA, XML_IN_DROPPED };

/* Start with a zeroed struct. */
struct xml_repair {
    const char *rejection; /* why the input is rejected, or NULL */
    enum xml_repair_state state;
    const char *dropped_end; /* the text that ends the current comment or declaration */
    char quote;              /* the quote that ends the current attribute value */
    bool is_result_tag;      /* the tag is a failure, an error or a skip */
    bool is_latin; /* a Western code page was declared, so invalid UTF-8 is read as Latin-1 */
    size_t tag_length;
    size_t value_length;
    struct buffer value_end; /* the most recent part of a long attribute value */
    uint32_t value_hash;     /* a hash of the omitted part of that value */
    struct buffer pending;   /* input that has not been repaired yet */
};

/* Appends to `out` as much repaired XML as is ready. With is_last, it appends all that remains. */
void xml_repair_add(struct xml_repair *repair, const char *bytes, size_t length, bool is_last,
                    struct buffer *out);
void xml_repair_free(struct xml_repair *repair);
