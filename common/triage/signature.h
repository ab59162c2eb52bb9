/* Reduces a message to what stays the same from one failure with its cause to the next. */
#pragma once

#include <stdint.h>

#include "common/triage/triage_kind.h"
#include "common/util/buffer.h"

/*
 * Adds the text with '#' for each number, address, id and list of them, and with a word for each
 * path and test name. The number of an error stays.
 */
void signature_normalise(const char *start, const char *end, struct buffer *out);

/* Spaces do not count, so that it does not matter where a line was wrapped. */
int64_t signature_hash(enum triage_kind kind, const char *signature_text);
