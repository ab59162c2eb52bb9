/*
 * Finds phrases regardless of letter case, separators and line wraps. "out of memory" also matches
 * OutOfMemory, OUT_OF_MEMORY and "out of mem\nory", but never part of a longer word.
 *
 * A phrase is written in lower case. A space matches any separators or none, '`' matches any
 * quotation mark, and '*' matches up to a few hundred bytes. Other punctuation must match exactly.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Builds a NULL-terminated list of phrases. */
#define PHRASES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* These tests handle only ASCII, so they are cheap enough to apply to every byte. */
static inline bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool is_letter(char c)
{
    return is_lower(c) || is_upper(c);
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\n' || c == '\t';
}

/* Returns whether the character can be part of an identifier. */
static inline bool is_name(char c)
{
    return is_letter(c) || is_digit(c) || c == '_';
}

static inline char lowered(char c)
{
    return (char)(is_upper(c) ? c - 'A' + 'a' : c);
}

/* Returns whether a word of `text` starts at `at`. Each capital in camelCase starts a word. */
static inline bool phrase_may_start(const char *text, const char *at)
{
    return is_letter(*at) &&
           (at == text || !is_letter(at[-1]) || (is_upper(*at) && is_lower(at[-1])));
}

/* Returns the end of the phrase if it starts exactly at `at`, or NULL. */
const char *phrase_at(const char *at, const char *phrase);
const char *phrases_at(const char *at, const char *const *phrases);
/* Returns the first position between start and end at which any of the phrases starts, or NULL. */
const char *phrases_find(const char *start, const char *end, const char *const *phrases);
/* Returns the start of a phrase that ends at `end`, ignoring blanks, or NULL. '*' is literal. */
const char *phrase_before(const char *text, const char *end, const char *phrase);
const char *phrases_before(const char *text, const char *end, const char *const *phrases);

/* These return the ends of the line that contains `at`, but search only a few hundred bytes. */
const char *phrase_line_start(const char *text, const char *at);
const char *phrase_line_end(const char *at);
const char *phrase_skip_blanks(const char *at);
