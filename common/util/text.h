/* Small string tools. Results that are not const belong to the caller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/util/mem.h"

/* Either may be NULL, which equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
char *text_trimmed(const char *text, size_t length) NEVER_NULL;
/* Past the byte-order mark that some editors put first, if there is one. */
const char *text_skip_bom(const char *text) NEVER_NULL;
/*
 * Text as an editor saved it, in UTF-8 or in UTF-16 with a byte-order mark, as UTF-8 without the
 * mark. NULL if it holds a NUL character or malformed UTF-16.
 */
char *text_decoded(const char *bytes, size_t length);
/* As memrchr(), which macOS lacks. */
const char *text_find_last(const char *bytes, char wanted, size_t length);
/* Lowers ASCII letters in place and returns text. */
char *text_lower(char *text);
/* Accepts a whole decimal integer and nothing else. */
bool text_to_int(const char *text, int64_t *value);

/* The length of the well-formed UTF-8 character that starts the bytes, or 0. */
size_t text_char_length(const char *bytes, size_t available);
bool text_is_utf8(const char *bytes, size_t length);
/* A copy with U+FFFD for each NUL and each byte that is not UTF-8. */
char *text_repaired(const char *bytes, size_t length) NEVER_NULL;
/* One line that is safe on a terminal: no colour codes, and a space for each control character. */
char *text_printable(const char *text) NEVER_NULL;
/* The longest length up to limit that does not split a character. */
size_t text_truncated_length(const char *text, size_t limit);
/* Copies as many whole characters as fit in an array of that size. NULL copies as "". */
void text_copy_truncated(char *to, size_t size, const char *text);
/* "s", unless count is 1. */
const char *text_plural(int64_t count) NEVER_NULL;

/* Names are arrays that end with NULL. Returns the position of word among them, or -1. */
int text_index(const char *const *names, const char *word);
/* The name that word is most likely a misspelling of, or NULL if none is close. */
const char *text_nearest(const char *const *names, const char *word);
/* "a, b or c" */
char *text_choices(const char *const *names) NEVER_NULL;
