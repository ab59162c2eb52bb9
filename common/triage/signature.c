#include "common/triage/signature.h"

#include <stdlib.h>
#include <string.h>

#include "common/triage/message_extractor.h"
#include "common/triage/phrase.h"
#include "common/util/digest.h"
#include "common/util/text.h"

static bool is_in_token(char c)
{
    return is_name(c) || (c && strchr("./\\-+~", c));
}

static bool is_path(const char *start, const char *end)
{
    static const char *const extensions[] = {".py", ".c",   ".cc",  ".cpp", ".cu",  ".cuh", ".cl",
                                             ".h",  ".hpp", ".hip", ".ptx", ".npy", ".bin", NULL};
    size_t length = (size_t)(end - start);
    const char *slash = memchr(start, '/', length);
    const char *dot = text_find_last(start, '.', length);
    if (slash)
        return length > 1 && (slash == start || dot || slash != text_find_last(start, '/', length));
    return memchr(start, '\\', length) || (dot && phrases_at(dot, extensions) == end);
}

/* Returns whether the token is a number, an address, a hash or a UUID. */
static bool is_value(const char *start, const char *end)
{
    size_t length = (size_t)(end - start);
    start += *start == '-' || *start == '+';
    start += *start == '.';
    if (start < end && is_digit(*start))
        return true;
    if (phrases_at(start, PHRASES("nan", "inf")) == end)
        return true;
    return length >= 7 && strspn(start, "0123456789abcdefABCDEF-") + 1 >= length &&
           strcspn(start, "0123456789") < length;
}

static bool is_error_number(const char *text, const char *start, const char *end)
{
    static const char *const words[] = {"error",  "errno",    "err",    "code", "status", "failed",
                                        "signal", "returned", "result", "rc",   "xid",    NULL};
    const char *digits = start + (*start == '-');
    if (end - digits > 5 || digits + strspn(digits, "0123456789") != end)
        return false;
    bool after_exception =
        start - text > 2 && start[-2] == ':' && message_skip_exception_name(text) == start - 2;
    while (start > text && strchr(" :=([", start[-1]))
        start--;
    return !after_exception && phrases_before(text, start, words);
}

/* Appends '#'. A sequence of values becomes a single '#', however long it is. */
static void add_value(struct buffer *out)
{
    size_t length = out->length;
    while (length && strchr(" ,.[]()x:", out->data[length - 1]))
        length--;
    if (length && out->data[length - 1] == '#')
        buffer_truncate(out, length);
    else
        buffer_add_char(out, '#');
}

/* Skips the parameters of a test's name, if it has any. */
static const char *after_parameters(const char *at, const char *end)
{
    const char *close = *at == '[' ? memchr(at, ']', (size_t)(end - at)) : NULL;
    return close ? close + 1 : at;
}

/* Returns the end of a type's name without its vector width. double2 and double have the same
 * cause, as float32 and float64 do. */
static const char *without_width(const char *start, const char *end)
{
    const char *name = phrases_at(start, PHRASES("char", "uchar", "short", "ushort", "int", "uint",
                                                 "long", "ulong", "half", "float", "double"));
    return name && name + strspn(name, "0123456789") == end ? name : end;
}

/* Skips Clang's explanation of a type or a one-element tuple's comma. Otherwise returns `at`. */
static const char *after_filler(const char *at, const char *end)
{
    if (text_starts_with(at, ",)"))
        return at + 1;
    bool explains_type = text_starts_with(at, " (vector of ") || text_starts_with(at, " (aka '");
    const char *close = explains_type ? memchr(at, ')', (size_t)(end - at)) : NULL;
    return close ? close + 1 : at;
}

static void add_word(const char *start, const char *end, struct buffer *out)
{
    end = without_width(start, end);
    if (end - start > 8 && text_starts_with(start, "tmp")) {
        buffer_add(out, "tmp#");
        return;
    }
    for (const char *at = start; at < end; at++) {
        if (!is_digit(*at))
            buffer_add_char(out, *at);
        else if (at == start || !is_digit(at[-1]))
            buffer_add_char(out, '#');
    }
}

static const char *add_token(const char *text, const char *start, const char *limit,
                             struct buffer *out)
{
    const char *end = start;
    while (end < limit && is_in_token(*end))
        end++;
    while (end > start + 1 && end[-1] == '.')
        end--;
    const char *test = memmem(start, (size_t)(end - start), "test_", 5);
    if (is_path(start, end)) {
        buffer_add(out, "PATH");
        while (end + 1 < limit && *end == ':' && is_digit(end[1]))
            end += 1 + strspn(end + 1, "0123456789");
    } else if (test && (test == start || test[-1] == '.')) {
        buffer_add(out, "TEST");
        end = after_parameters(end, limit);
    } else if (is_error_number(text, start, end)) {
        buffer_append(out, start, (size_t)(end - start));
    } else if (is_value(start, end)) {
        add_value(out);
    } else {
        add_word(start, end, out);
    }
    return end;
}

void signature_normalise(const char *start, const char *end, struct buffer *out)
{
    start = phrase_skip_blanks(start);
    for (const char *at = start; at < end;) {
        int last = out->length ? out->data[out->length - 1] : ' ';
        const char *next =
            is_in_token(*at) ? add_token(start, at, end, out) : after_filler(at, end);
        if (next > at) {
            at = next;
            continue;
        }
        /* Repeated brackets count once, so that an array's number of dimensions does not matter. */
        if (is_blank(*at) ? last != ' ' : *at != last || !strchr("[]", *at))
            buffer_add_char(out, (char)(is_blank(*at) ? ' ' : *at));
        at++;
    }
    while (out->length && out->data[out->length - 1] == ' ')
        buffer_truncate(out, out->length - 1);
}

int64_t signature_hash(enum triage_kind kind, const char *signature_text)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s:", TRIAGE_KIND_NAMES[kind]);
    for (; *signature_text; signature_text++) {
        if (*signature_text != ' ')
            buffer_add_char(&text, *signature_text);
    }
    struct digest digest = digest_of(text.data, text.length);
    buffer_free(&text);
    digest.hex[16] = '\0';
    int64_t hash = (int64_t)(strtoull(digest.hex, NULL, 16) >> 1);
    return hash ? hash : 1;
}
