/* The part of result.h that reads lines of results. It is the server's busiest code. */
#include <string.h>

#include "common/protocol/result.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

#define BLOCK 16384
#define DIGIT_LIMIT 18 /* so that a number cannot overflow */

/*
 * Nearly every line is as test_result_write() spells a test without a trace, and needs no escape:
 *
 *     {"name":"TEXT","status":"TEXT","microseconds":DIGITS,"message":"TEXT"}
 *
 * with or without the last two members. Those are matched in place, in a tenth of the time that
 * jansson takes. Any other line goes to jansson, which alone refuses one.
 */

/* Each moves *at past what it finds. A line is followed by a NUL or ends with a line break. */
static bool skip_words(char **at, const char *words)
{
    size_t length = strlen(words);
    bool found = strncmp(*at, words, length) == 0;
    *at += found ? length : 0;
    return found;
}

struct span {
    char *start, *end;
};

static bool skip_text(char **at, struct span *text)
{
    char *end = *at;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    *text = (struct span){*at, end};
    *at = end;
    return skip_words(at, "\"");
}

static bool skip_number(char **at, int64_t *number)
{
    const char *start = *at;
    for (*number = 0; **at >= '0' && **at <= '9' && *at - start < DIGIT_LIMIT; ++*at)
        *number = *number * 10 + (**at - '0');
    return *at > start && (*start != '0' || *at == start + 1);
}

static bool skip_status(char **at, enum test_status *status)
{
    for (*status = 0; TEST_STATUS_NAMES[*status]; ++*status) {
        if (skip_words(at, TEST_STATUS_NAMES[*status]))
            return skip_words(at, "\"");
    }
    return false;
}

static char *cut_out(struct span text)
{
    if (text.end)
        *text.end = '\0';
    return text.start;
}

/* Changes the line only if it returns true. */
static bool add_plain_line(struct results *results, char *line)
{
    struct test_result result = {.microseconds = -1};
    struct span name, message = {0};
    char *at = line;
    if (!skip_words(&at, "{\"name\":\"") || !skip_text(&at, &name) ||
        !skip_words(&at, ",\"status\":\"") || !skip_status(&at, &result.status) ||
        (skip_words(&at, ",\"microseconds\":") && !skip_number(&at, &result.microseconds)) ||
        (skip_words(&at, ",\"message\":\"") && !skip_text(&at, &message)) ||
        !skip_words(&at, "}\n"))
        return false;
    result.name = cut_out(name);
    result.message = cut_out(message);
    results_add(results, &result);
    return true;
}

static bool add_any_line(struct results *results, const char *line, size_t length,
                         struct error *error)
{
    json_t *json = json_parse_line(line, length, error);
    if (!json)
        return false;
    const json_t *duration = json_object_get(json, "microseconds");
    int status = text_index(TEST_STATUS_NAMES, json_get_text(json, "status"));
    struct test_result result = {
        .name = (char *)json_get_text(json, "name"),
        .status = (enum test_status)status,
        .microseconds = json_is_integer(duration) ? json_integer_value(duration) : -1,
        .message = (char *)json_get_text(json, "message"),
        .detail = (char *)json_get_text(json, "detail"),
        .unnamed = json_get_bool(json, "unnamed"),
        .notes = {json_get_bool(json, "crash") ? MARK_CRASH : 0},
        .process = json_get_int(json, "process"),
    };
    bool ok = result.name && status >= 0;
    if (ok)
        (json_get_bool(json, "whole") ? results_set_whole : results_add)(results, &result);
    json_decref(json);
    return ok || error_set(error, ERROR_INVALID, "a test result needs a name and a known status");
}

static bool add_line(struct results *results, char *line, size_t length, struct error *error)
{
    if ((length > JSON_LINE_LIMIT || !add_plain_line(results, line)) &&
        !add_any_line(results, line, length, error))
        return false;
    return results->tests.count <= RESULT_LIMIT ||
           error_set(error, ERROR_INVALID, "more than %d test results", RESULT_LIMIT);
}

/* Leaves in text the start of a line that has not ended. */
static bool add_whole_lines(struct results *results, struct buffer *text, struct error *error)
{
    char *line = text->data, *end = line + text->length;
    for (char *last; (last = memchr(line, '\n', (size_t)(end - line))); line = last + 1) {
        if (!add_line(results, line, (size_t)(last + 1 - line), error))
            return false;
    }
    buffer_drop_front(text, (size_t)(line - text->data));
    return true;
}

bool results_read(struct results *results, FILE *in, struct error *error)
{
    struct buffer text = {0};
    char block[BLOCK];
    bool ok = true;
    for (size_t count;
         ok && text.length <= JSON_LINE_LIMIT && (count = fread(block, 1, sizeof(block), in));) {
        buffer_append(&text, block, count);
        ok = add_whole_lines(results, &text, error);
    }
    if (ok && ferror(in))
        ok = error_errno(error, "cannot read the test results");
    if (ok && text.length)
        ok = add_line(results, text.data, text.length, error);
    buffer_free(&text);
    return ok;
}
