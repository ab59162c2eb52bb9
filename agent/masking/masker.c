#include "agent/masking/masker.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "agent/masking/secret_encodings.h"
#include "agent/masking/secret_match.h"
#include "agent/masking/secret_values.h"
#include "common/util/text.h"

#define MASK "***"
#define SHORTEST_FRAGMENT 4
#define BYTE_VALUES (UCHAR_MAX + 1)

struct masker {
    enum masker_mode mode;
    struct strings texts, base64_texts;
    struct secret_pattern *patterns; /* these point into texts and base64_texts */
    size_t pattern_count;
    struct vec by_first_byte[BYTE_VALUES];
    /* A table of the first two bytes of every possible match, which rules out most positions. */
    bool may_start[BYTE_VALUES][BYTE_VALUES];
    struct buffer pending;
    size_t covered; /* how many bytes of pending belong to a mask that was already written */
    size_t column;  /* the number of base64 characters directly before pending */
};

static void index_pattern(struct masker *masker, struct secret_pattern *pattern)
{
    for (size_t first = 0; first < BYTE_VALUES; first++) {
        if (secret_match_second_bytes(pattern, (char)first, masker->mode == MASKER_XML,
                                      masker->may_start[first]))
            vec_push(&masker->by_first_byte[first], pattern);
    }
}

static void add_patterns(struct masker *masker, struct strings *texts, bool is_base64)
{
    strings_sort(texts);
    for (size_t i = 0; i < texts->count; i++) {
        if (i && text_equal(texts->items[i], texts->items[i - 1]))
            continue;
        struct secret_pattern *pattern = &masker->patterns[masker->pattern_count++];
        *pattern = (struct secret_pattern){texts->items[i], is_base64};
        index_pattern(masker, pattern);
    }
}

static struct masker *open_with(const struct env *secrets, enum masker_mode mode,
                                void (*add_values)(struct strings *values, const char *secret))
{
    struct strings values = {0};
    for (size_t i = 0; secrets && i < secrets->entries.count; i++)
        add_values(&values, strchr(secrets->entries.items[i], '=') + 1);
    if (!values.count)
        return NULL;

    struct masker *masker = mem_alloc(sizeof(*masker));
    masker->mode = mode;
    for (size_t i = 0; i < values.count; i++) {
        secret_encodings_add(&masker->texts, values.items[i]);
        secret_encodings_add_base64(&masker->base64_texts, values.items[i]);
    }
    strings_free(&values);
    masker->patterns =
        mem_alloc((masker->texts.count + masker->base64_texts.count) * sizeof(*masker->patterns));
    add_patterns(masker, &masker->texts, false);
    add_patterns(masker, &masker->base64_texts, true);
    return masker;
}

struct masker *masker_open(const struct env *secrets, enum masker_mode mode)
{
    return open_with(secrets, mode, secret_values_to_mask);
}

struct masker *masker_open_detector(const struct env *secrets)
{
    return open_with(secrets, MASKER_XML, secret_values_to_detect);
}

void masker_close(struct masker *masker)
{
    if (!masker)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(masker->by_first_byte); i++)
        vec_free(&masker->by_first_byte[i]);
    free(masker->patterns);
    strings_free(&masker->texts);
    strings_free(&masker->base64_texts);
    buffer_free(&masker->pending);
    free(masker);
}

/* ---- Matching ---- */

/* Counts the base64 characters directly before that position, up to the wrap column. */
static size_t column_at(const struct masker *masker, size_t at)
{
    size_t count = 0;
    while (count < at && count < SECRET_MATCH_WRAP_COLUMN &&
           secret_match_is_base64(masker->pending.data[at - count - 1]))
        count++;
    return count == at ? count + masker->column : count;
}

static long longest_match(const struct masker *masker, size_t at, bool at_end)
{
    const unsigned char *bytes = (const unsigned char *)masker->pending.data + at;
    size_t available = masker->pending.length - at;
    if (available > 1 && !masker->may_start[bytes[0]][bytes[1]])
        return SECRET_NO_MATCH;
    struct secret_input input = {(const char *)bytes, available, at_end, masker->mode == MASKER_XML,
                                 column_at(masker, at)};
    const struct vec *candidates = &masker->by_first_byte[bytes[0]];
    long longest = SECRET_NO_MATCH;
    for (size_t i = 0; i < candidates->count; i++) {
        long length = secret_match(candidates->items[i], &input);
        if (length == SECRET_UNDECIDED)
            return SECRET_UNDECIDED;
        longest = length > longest ? length : longest;
    }
    return longest;
}

/* Every position is tried, even inside a match, so that overlapping secrets are all masked. */
static bool mask_pending(struct masker *masker, bool at_end, struct buffer *out)
{
    const char *bytes = buffer_text(&masker->pending);
    size_t length = masker->pending.length;
    size_t done = masker->covered; /* everything before this has been copied or masked */
    size_t at = 0;
    bool masked = false;
    for (; at < length; at++) {
        long found = longest_match(masker, at, at_end);
        if (found == SECRET_UNDECIDED)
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
    masker->column = at_end ? 0 : column_at(masker, at);
    buffer_drop_front(&masker->pending, at);
    return masked;
}

bool masker_write(struct masker *masker, const char *bytes, size_t length, struct buffer *out)
{
    buffer_append(&masker->pending, bytes, length);
    return mask_pending(masker, false, out);
}

bool masker_finish(struct masker *masker, struct buffer *out)
{
    return mask_pending(masker, true, out);
}

void masker_clean(struct masker *masker, char **text)
{
    if (!masker || !*text)
        return;
    struct buffer out = {0};
    buffer_add(&masker->pending, *text);
    mask_pending(masker, true, &out);
    free(*text);
    *text = buffer_take(&out);
}

/* ---- Partial secrets in truncated text ---- */

/*
 * Returns the length of the longest prefix of a secret that ends the text, if ends_text is true, or
 * else of the longest suffix of a secret that starts it.
 */
static size_t measure_fragment(const struct masker *masker, const char *text, size_t length,
                               bool ends_text)
{
    size_t longest = SHORTEST_FRAGMENT - 1;
    for (size_t i = 0; i < masker->pattern_count; i++) {
        const char *pattern = masker->patterns[i].text;
        size_t whole = strlen(pattern);
        for (size_t part = whole < length ? whole : length; part > longest; part--) {
            if (ends_text ? memcmp(text + length - part, pattern, part) == 0
                          : memcmp(text, pattern + whole - part, part) == 0)
                longest = part;
        }
    }
    return longest < SHORTEST_FRAGMENT ? 0 : longest;
}

static void add_between_cuts(const struct masker *masker, const char *text, size_t length,
                             bool cut_before, bool cut_after, struct buffer *out)
{
    size_t head = cut_before ? measure_fragment(masker, text, length, false) : 0;
    size_t tail = cut_after ? measure_fragment(masker, text + head, length - head, true) : 0;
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
