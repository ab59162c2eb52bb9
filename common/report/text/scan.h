/*
 * Matches the start of a line against a small pattern. Unlike regexec(), it rejects most lines on
 * their first byte, and it never backtracks.
 *
 *     %d   digits
 *     %f   digits with an optional fraction
 *     %w   a word of letters, digits and "_-."
 *     %_   zero or more spaces or tabs
 *     %*c  everything up to and including the character c
 *     %%   a percent sign
 *     $    the end of the text, if it ends the pattern
 *
 * A space matches one or more spaces or tabs, because mail and web pages collapse them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Implements scan_number(), which callers use instead. */
const char *scan_rest(const char *text, const char *pattern, int64_t *number);

/* Returns the text after the match, or NULL. `text` may be NULL, so that calls can be chained. The
 * value of the last %d is stored in *number, unless `number` is NULL. */
static inline const char *scan_number(const char *text, const char *pattern, int64_t *number)
{
    bool is_literal = *pattern != '%' && *pattern != ' ' && *pattern != '$';
    return !text || (is_literal && *text != *pattern) ? NULL : scan_rest(text, pattern, number);
}

static inline const char *scan(const char *text, const char *pattern)
{
    return scan_number(text, pattern, NULL);
}

/* Returns the text after the match, or `text` itself if there is no match. */
static inline const char *scan_optional(const char *text, const char *pattern)
{
    const char *rest = scan(text, pattern);
    return rest ? rest : text;
}

/* Returns the text after the first pattern that matches, or NULL. `patterns` ends with NULL. */
static inline const char *scan_any(const char *text, const char *const *patterns)
{
    const char *rest = NULL;
    while (*patterns && !rest)
        rest = scan(text, *patterns++);
    return rest;
}

/* Returns the first match anywhere in the text, or NULL. The pattern must start with a literal. */
const char *scan_find(const char *text, const char *pattern);
