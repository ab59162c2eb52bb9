/* String helpers. The caller frees every result that is a newly made `char *`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/util/mem.h"

/* Either argument may be NULL, which equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
char *text_trimmed(const char *text, size_t length) NEVER_NULL;
/* Returns the text after its UTF-8 byte-order mark, or all of it if it has none. */
const char *text_skip_bom(const char *text) NEVER_NULL;
/*
 * Converts a file's contents (UTF-8, or UTF-16 with a byte-order mark) to UTF-8 without a mark.
 * Returns NULL if they contain a NUL character or malformed UTF-16.
 */
char *text_decoded(const char *bytes, size_t length);
/* Works like memrchr(), which macOS lacks. */
const char *text_find_last(const char *bytes, char wanted, size_t length);
/* Converts ASCII letters to lower case in place, and returns text. */
char *text_lower(char *text);
/* Returns false unless all of the text is one decimal integer. */
bool text_to_int(const char *text, int64_t *value);

/* Returns the length in bytes of the first UTF-8 character, or 0 if it is malformed. */
size_t text_char_length(const char *bytes, size_t available);
bool text_is_utf8(const char *bytes, size_t length);
/* Returns true for valid UTF-8 that contains no ASCII control character. */
bool text_is_one_line(const char *text);
/* Returns a copy in which U+FFFD replaces each NUL and each byte that is not valid UTF-8. */
char *text_repaired(const char *bytes, size_t length) NEVER_NULL;
/*
 * Returns a one-line copy that is safe to print on a terminal. Colour codes are removed, and each
 * control character becomes a space.
 */
char *text_printable(const char *text) NEVER_NULL;
/* Returns the length of the longest prefix of at most limit bytes that splits no character. */
size_t text_truncated_length(const char *text, size_t limit);
/* Copies as many whole characters as fit in an array of that size. NULL is copied as "". */
void text_copy_truncated(char *to, size_t size, const char *text);
/*
 * Returns the number of terminal columns that UTF-8 text occupies, whatever the user's locale is.
 * A wide character takes two columns and a combining mark none.
 */
size_t text_width(const char *text);
/* Returns the length in bytes of the longest prefix that fits in that many terminal columns. */
size_t text_length_for_width(const char *text, size_t columns);
/* Returns "s", or "" if count is 1. */
const char *text_plural(int64_t count) NEVER_NULL;

/* In these three, names is a NULL-terminated array. Returns the index of word in it, or -1. */
int text_index(const char *const *names, const char *word);
/* Returns the name that word is most likely a misspelling of, or NULL if none is close. */
const char *text_nearest(const char *const *names, const char *word);
/* Joins the names as "a, b or c". */
char *text_choices(const char *const *names) NEVER_NULL;
