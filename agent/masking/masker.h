/*
 * Replaces secrets with "***" in a stream of bytes. The result does not depend on how the stream is
 * split into writes. The masker buffers only trailing bytes that could be the start of a secret.
 *
 * secret_values.h chooses the texts to look for, secret_encodings.h adds their escaped and base64
 * forms, and secret_match.h matches those even if they are percent-encoded or wrapped across lines.
 */
#pragma once

#include "agent/os/env.h"
#include "common/util/buffer.h"

enum masker_mode {
    MASKER_PLAIN,
    MASKER_XML, /* also matches characters that are written as XML references */
};

/* Masks the values in secrets, which may be NULL. Returns NULL if there is nothing to mask. */
struct masker *masker_open(const struct env *secrets, enum masker_mode mode);
/* Opens a masker for testing whether a file contains a secret; see secret_values_to_detect(). */
struct masker *masker_open_detector(const struct env *secrets);
/* Accepts NULL. */
void masker_close(struct masker *masker);

/* Appends to out the bytes that are safe to release. Returns whether it masked anything. */
bool masker_write(struct masker *masker, const char *bytes, size_t length, struct buffer *out);
/* Ends the stream and releases the rest in the same way. The next write starts a new stream. */
bool masker_finish(struct masker *masker, struct buffer *out);

/* Replaces *text with a masked copy. masker or *text may be NULL. No stream may be in progress. */
void masker_clean(struct masker *masker, char **text);
/*
 * Does the same for a text that may have been truncated. It also masks a partial secret on either
 * side of "..." or of a line "[...]", and at the end of the text if may_end_early is true.
 */
void masker_clean_shortened(struct masker *masker, char **text, bool may_end_early);
