#include "common/triage/phrase.h"

#include <string.h>

#define GAP_LIMIT 40
#define WILDCARD_LIMIT 300
#define LINE_SCAN_LIMIT 400

static bool is_separator(char c)
{
    return is_blank(c) || c == '_' || c == '-' || c == '.';
}

static bool char_matches(char actual, char wanted)
{
    if (wanted == '`')
        return actual == '`' || actual == '\'' || actual == '"';
    return lowered(actual) == wanted;
}

static const char *after_wildcard(const char *at, const char *rest)
{
    for (size_t i = 0; i < WILDCARD_LIMIT && at[i]; i++) {
        const char *end = char_matches(at[i], *rest) ? phrase_at(at + i, rest) : NULL;
        if (end)
            return end;
    }
    return NULL;
}

const char *phrase_at(const char *at, const char *phrase)
{
    for (const char *wanted = phrase; *wanted; wanted++) {
        if (*wanted == '*')
            return after_wildcard(at, wanted + 1);
        if (*wanted == ' ') {
            for (size_t gap = 0; gap < GAP_LIMIT && is_separator(*at); gap++)
                at++;
            continue;
        }
        at += *at == '\n' && wanted > phrase;
        if (!char_matches(*at, *wanted))
            return NULL;
        at++;
    }
    bool word_continues =
        is_letter(at[-1]) && (is_lower(*at) || (is_upper(*at) && is_upper(at[-1])));
    return word_continues ? NULL : at;
}

const char *phrases_at(const char *at, const char *const *phrases)
{
    char first = lowered(*at);
    for (; *phrases; phrases++) {
        bool may_match = **phrases == first || **phrases == '`';
        const char *end = may_match ? phrase_at(at, *phrases) : NULL;
        if (end)
            return end;
    }
    return NULL;
}

const char *phrases_find(const char *start, const char *end, const char *const *phrases)
{
    bool may_start[256] = {false};
    for (const char *const *phrase = phrases; *phrase; phrase++) {
        unsigned char first = (unsigned char)**phrase;
        may_start[first] = true;
        may_start[is_lower(**phrase) ? first - 'a' + 'A' : first] = true;
    }
    may_start['\''] = may_start['"'] = may_start['`'];
    for (const char *at = start; at < end; at++) {
        if (may_start[(unsigned char)*at] && (!is_letter(*at) || phrase_may_start(start, at)) &&
            phrases_at(at, phrases))
            return at;
    }
    return NULL;
}

const char *phrase_before(const char *text, const char *end, const char *phrase)
{
    const char *at = end;
    for (size_t left = strlen(phrase); left--;) {
        if (phrase[left] == ' ')
            continue;
        while (at > text && end - at < LINE_SCAN_LIMIT && is_blank(at[-1]))
            at--;
        if (at == text || !char_matches(*--at, phrase[left]))
            return NULL;
    }
    return !is_letter(*at) || phrase_may_start(text, at) ? at : NULL;
}

const char *phrases_before(const char *text, const char *end, const char *const *phrases)
{
    for (size_t gap = 0; gap < LINE_SCAN_LIMIT && end > text && is_blank(end[-1]); gap++)
        end--;
    for (; end > text && *phrases; phrases++) {
        const char *start = phrase_before(text, end, *phrases);
        if (start)
            return start;
    }
    return NULL;
}

const char *phrase_line_start(const char *text, const char *at)
{
    const char *start = at;
    while (start > text && start[-1] != '\n' && at - start < LINE_SCAN_LIMIT)
        start--;
    return start;
}

const char *phrase_line_end(const char *at)
{
    const char *end = at;
    while (*end && *end != '\n' && end - at < LINE_SCAN_LIMIT)
        end++;
    return end;
}

const char *phrase_skip_blanks(const char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}
