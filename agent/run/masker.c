#include "agent/run/masker.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "agent/run/spellings.h"
#include "common/base/text.h"

#define MASK "***"
/* A shorter line, such as a brace of JSON, gives nothing away and would be masked everywhere. */
#define SHORTEST_LINE 3
#define SHORTEST_REMNANT 4
#define LONGEST_REFERENCE 12 /* "&#x0010FFFF;" */

struct masker {
    enum masker_mode mode;
    struct strings patterns;
    struct vec by_first_byte[UCHAR_MAX + 1];
    struct buffer held;
    size_t covered; /* how much of held a mask stands for already */
};

/* A length, or one of these. */
enum { NO_MATCH = 0, UNDECIDED = -1 };

static void add_patterns(struct masker *masker, const char *text, size_t shortest)
{
    char *trimmed = text_trimmed(text, strlen(text));
    if (strlen(trimmed) >= shortest)
        spellings_add(&masker->patterns, trimmed);
    free(trimmed);
}

static void index_patterns(struct masker *masker)
{
    strings_sort(&masker->patterns);
    for (size_t i = 0; i < masker->patterns.count; i++) {
        char *pattern = masker->patterns.items[i];
        if (i && text_equal(pattern, masker->patterns.items[i - 1]))
            continue;
        vec_push(&masker->by_first_byte[(unsigned char)*pattern], pattern);
        if (masker->mode == MASKER_XML && *pattern != '&')
            vec_push(&masker->by_first_byte['&'], pattern);
    }
}

struct masker *masker_open(const json_t *secrets, enum masker_mode mode)
{
    if (!json_object_size(secrets))
        return NULL;
    struct masker *masker = mem_alloc(sizeof(*masker));
    masker->mode = mode;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)secrets, name, value) {
        const char *text = json_is_string(value) ? json_string_value(value) : "";
        struct strings lines = {0};
        add_patterns(masker, text, 1);
        strings_split(&lines, text, '\n');
        for (size_t i = 0; i < lines.count; i++)
            add_patterns(masker, lines.items[i], SHORTEST_LINE);
        strings_free(&lines);
    }
    index_patterns(masker);
    return masker;
}

void masker_close(struct masker *masker)
{
    if (!masker)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(masker->by_first_byte); i++)
        vec_free(&masker->by_first_byte[i]);
    strings_free(&masker->patterns);
    buffer_free(&masker->held);
    free(masker);
}

/* ---- XML's references ---- */

static void encode_utf8(unsigned long code, char character[5])
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    character[0] = (char)(leads[more] | code >> (6 * more));
    for (int i = 1; i <= more; i++)
        character[i] = (char)(0x80 | ((code >> (6 * (more - i))) & 0x3f));
    character[more + 1] = '\0';
}

/* The code point that "amp" or "#38" stands for, or 0. */
static unsigned long code_of(const char *name)
{
    static const char *const names[] = {"amp", "lt", "gt", "quot", "apos", NULL};
    int known = text_index(names, name);
    if (known >= 0)
        return (unsigned char)"&<>\"'"[known];
    if (name[0] != '#')
        return 0;
    char *end;
    bool is_hex = name[1] == 'x';
    unsigned long code = strtoul(name + 1 + is_hex, &end, is_hex ? 16 : 10);
    return !*end && code <= 0x10ffff ? code : 0;
}

/* Reads the reference that starts the bytes, and returns its length. */
static long read_reference(const char *bytes, size_t available, char character[5])
{
    char name[LONGEST_REFERENCE] = "";
    for (size_t at = 1; at < LONGEST_REFERENCE; at++) {
        if (at == available)
            return UNDECIDED;
        if (bytes[at] == ';') {
            encode_utf8(code_of(name), character);
            return *character ? (long)at + 1 : NO_MATCH;
        }
        if (!isalnum((unsigned char)bytes[at]) && bytes[at] != '#')
            break;
        name[at - 1] = bytes[at];
    }
    return NO_MATCH;
}

/* ---- Matching ---- */

static long match(const char *pattern, const char *bytes, size_t available, bool decode)
{
    size_t at = 0;
    while (*pattern) {
        if (at == available)
            return UNDECIDED;
        char character[5];
        long reference = decode && bytes[at] == '&'
                             ? read_reference(bytes + at, available - at, character)
                             : NO_MATCH;
        if (reference == UNDECIDED)
            return UNDECIDED;
        if (reference ? !text_starts_with(pattern, character) : *pattern != bytes[at])
            return NO_MATCH;
        pattern += reference ? strlen(character) : 1;
        at += reference ? (size_t)reference : 1;
    }
    return (long)at;
}

/* XML is matched as it stands too, since nothing is a reference within CDATA. */
static long longest_match(const struct masker *masker, const char *bytes, size_t available,
                          bool at_end)
{
    const struct vec *candidates = &masker->by_first_byte[(unsigned char)*bytes];
    long longest = NO_MATCH;
    for (size_t i = 0; i < candidates->count; i++) {
        for (int decode = 0; decode <= (masker->mode == MASKER_XML); decode++) {
            long length = match(candidates->items[i], bytes, available, decode);
            if (length == UNDECIDED && !at_end)
                return UNDECIDED;
            longest = length > longest ? length : longest;
        }
    }
    return longest;
}

/* Every position is tried, also within a match, so that secrets which overlap vanish together. */
static bool release(struct masker *masker, bool at_end, struct buffer *out)
{
    const char *bytes = buffer_text(&masker->held);
    size_t length = masker->held.length;
    size_t done = masker->covered; /* up to here, all is copied or masked */
    size_t at = 0;
    bool masked = false;
    for (; at < length; at++) {
        long found = longest_match(masker, bytes + at, length - at, at_end);
        if (found == UNDECIDED)
            break;
        if (found && at >= done) {
            buffer_append(out, bytes + done, at - done);
            buffer_add(out, MASK);
            masked = true;
        }
        if (found && at + (size_t)found > done)
            done = at + (size_t)found;
    }
    if (at > done)
        buffer_append(out, bytes + done, at - done);
    masker->covered = done > at ? done - at : 0;
    buffer_drop_front(&masker->held, at);
    return masked;
}

bool masker_write(struct masker *masker, const char *bytes, size_t length, struct buffer *out)
{
    buffer_append(&masker->held, bytes, length);
    return release(masker, false, out);
}

bool masker_finish(struct masker *masker, struct buffer *out)
{
    return release(masker, true, out);
}

void masker_clean(struct masker *masker, char **text)
{
    if (!masker || !*text)
        return;
    struct buffer out = {0};
    buffer_add(&masker->held, *text);
    release(masker, true, &out);
    free(*text);
    *text = buffer_take(&out);
}

/* ---- What a cut leaves of a secret ---- */

/* The length of the longest start of a secret that ends the text, or end of one that starts it. */
static size_t measure_remnant(const struct masker *masker, const char *text, size_t length,
                              bool ends_text)
{
    size_t longest = SHORTEST_REMNANT - 1;
    for (size_t i = 0; i < masker->patterns.count; i++) {
        const char *pattern = masker->patterns.items[i];
        size_t whole = strlen(pattern);
        for (size_t part = whole < length ? whole : length; part > longest; part--) {
            if (ends_text ? memcmp(text + length - part, pattern, part) == 0
                          : memcmp(text, pattern + whole - part, part) == 0)
                longest = part;
        }
    }
    return longest < SHORTEST_REMNANT ? 0 : longest;
}

static void add_between_cuts(const struct masker *masker, const char *text, size_t length,
                             bool cut_before, bool cut_after, struct buffer *out)
{
    size_t head = cut_before ? measure_remnant(masker, text, length, false) : 0;
    size_t tail = cut_after ? measure_remnant(masker, text + head, length - head, true) : 0;
    buffer_add(out, head ? MASK : "");
    buffer_append(out, text + head, length - head - tail);
    buffer_add(out, tail ? MASK : "");
}

void masker_clean_shortened(struct masker *masker, char **text, bool may_end_early)
{
    static const char gap[] = "\n[...]\n";
    masker_clean(masker, text);
    if (!masker || !*text)
        return;
    struct buffer out = {0};
    const char *rest = *text;
    for (const char *dots; (dots = strstr(rest, "..."));) {
        bool is_gap = dots - rest >= 2 && text_starts_with(dots - 2, gap);
        const char *cut = is_gap ? dots - 2 : dots;
        size_t cut_length = is_gap ? strlen(gap) : strspn(dots, ".");
        add_between_cuts(masker, rest, (size_t)(cut - rest), rest != *text, true, &out);
        buffer_append(&out, cut, cut_length);
        rest = cut + cut_length;
    }
    add_between_cuts(masker, rest, strlen(rest), rest != *text, may_end_early, &out);
    free(*text);
    *text = buffer_take(&out);
}
