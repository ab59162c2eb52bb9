/* Parses a Range header that has a single byte range (RFC 9110, section 14). */
#pragma once

#include <stdint.h>

enum range_result {
    RANGE_IGNORED, /* the header is absent, malformed or has several ranges: send everything */
    RANGE_PARTIAL,
    RANGE_UNSATISFIABLE,
};

/* For RANGE_PARTIAL, sets the bytes to send: from *start up to, but not including, *end. */
enum range_result range_parse(const char *header, int64_t length, int64_t *start, int64_t *end);
