/*
 * Matches the start of a line against a small pattern. Unlike regexec(), it rejects most lines on
 * their first byte, and it never backtracks.
 *
 *     %d  digits       %f  digits, with a fraction or not     %_  spaces or tabs, or none
 *     %w  a word: letters, digits and "_-."                   %%  a percent sign
 *     %*c anything up to and including the character c        $   the end, if last
 *     a space stands for one or more, as mail and web pages squeeze them
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

const char *scan_rest(const char *text, const char *pattern, int64_t *number);

/* Returns what follows the match, or NULL; text may be NULL, so that calls can be chained. The last
 * %d is stored in number, unless that is NULL. */
static inline const char *scan_number(const char *text, const char *pattern, int64_t *number)
{
    bool is_literal = *pattern != '%' && *pattern != ' ' && *pattern != '$';
    return !text || (is_literal && *text != *pattern) ? NULL : scan_rest(text, pattern, number);
}

static inline const char *scan(const char *text, const char *pattern)
{
    return scan_number(text, pattern, NULL);
}

/* Past the match if there is one, and otherwise text itself. */
static inline const char *scan_optional(const char *text, const char *pattern)
{
    const char *rest = scan(text, pattern);
    return rest ? rest : text;
}

/* Where the pattern first matches in text, or NULL. It must start with a plain character. */
const char *scan_find(const char *text, const char *pattern);
