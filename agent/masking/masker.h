/*
 * Replaces secrets with "***" in a stream of bytes. How the stream is cut into pieces makes no
 * difference, and all that it ever holds back is an end that may turn out to start a secret.
 *
 * It knows each secret's values (secret_values.h) in their escaped and base64 forms
 * (secret_encodings.h), and matches those through percent-encoding and line wrapping
 * (secret_match.h).
 */
#pragma once

#include "agent/os/env.h"
#include "common/util/buffer.h"

enum masker_mode {
    MASKER_PLAIN,
    MASKER_XML, /* also where any of a secret's characters is written as a reference */
};

/* secrets is an object of strings, or NULL. Returns NULL if there is nothing to mask. */
struct masker *masker_open(const struct env *secrets, enum masker_mode mode);
/* For a caller that only asks whether a file holds a secret; see secret_values_to_detect(). */
struct masker *masker_open_detector(const struct env *secrets);
/* NULL is ignored. */
void masker_close(struct masker *masker);

/* Both add to out what is now certain, and return whether they masked anything. */
bool masker_write(struct masker *masker, const char *bytes, size_t length, struct buffer *out);
/* Ends the stream. The next write starts another. */
bool masker_finish(struct masker *masker, struct buffer *out);

/* Between streams: replaces *text with a masked copy. It may be NULL, and so may masker. */
void masker_clean(struct masker *masker, char **text);
/*
 * The same for a text that may have been shortened: also masks what is left of a secret on either
 * side of "..." or a line "[...]", and at the end if that may be a cut too.
 */
void masker_clean_shortened(struct masker *masker, char **text, bool may_end_early);
