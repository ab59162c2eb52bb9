/*
 * Computes a failure's signature: a hash of the parts of its message that stay the same whenever
 * its cause recurs. Signatures are stored in the database, so a change to this normalisation would
 * disconnect new failures from their history.
 */
#pragma once

#include <stdint.h>

#include "common/triage/triage_kind.h"
#include "common/util/buffer.h"

/* Appends the text with '#' for each number, address, id or list of them, and with a placeholder
 * for each path and test name. Error numbers are kept. */
void signature_normalise(const char *start, const char *end, struct buffer *out);

/* Returns the signature. Spaces are ignored, so it does not matter where a line was wrapped. */
int64_t signature_hash(enum triage_kind kind, const char *signature_text);
