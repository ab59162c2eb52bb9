/*
 * Prepares a report as tools really write it for a strict XML parser. It replaces the bytes and
 * references that XML forbids, escapes a stray "&" or "<", and drops declarations and comments, so
 * that the caller can wrap several roots in one of its own. It also shortens long attributes, which
 * the parser would hold whole and scan again for each piece. It streams, in constant memory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/util/buffer.h"

/* XML cannot hold an escape byte, so this symbol stands for one and colour codes stay whole. */
#define XML_REPAIR_ESCAPE "\xe2\x90\x9b"
#define XML_REPAIR_TAG_LIMIT ((size_t)1 << 20)

enum xml_place { XML_IN_TEXT, XML_IN_TAG, XML_IN_VALUE, XML_IN_CDATA, XML_IN_DROPPED };

/* Start with a zeroed struct. */
struct xml_repair {
    const char *rejection; /* why it cannot go on */
    enum xml_place place;
    const char *dropped_end; /* what ends the comment or declaration */
    char quote;              /* what ends the value */
    bool is_result_tag;      /* the tag is a failure, an error or a skip */
    bool is_latin; /* it declares a Western code page, so bytes that are not UTF-8 are Latin-1 */
    size_t tag_length;
    size_t value_length;
    struct buffer value_end; /* the latest part of a long value */
    uint32_t value_hash;     /* of what was left out of it */
    struct buffer pending;   /* added, and not yet cleaned */
};

/* Appends to out as much as is ready; with is_last, all the rest. */
void xml_repair_add(struct xml_repair *repair, const char *bytes, size_t length, bool is_last,
                    struct buffer *out);
void xml_repair_free(struct xml_repair *repair);
