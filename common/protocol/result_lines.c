/* Implements results_read() of result.h, which parses one test result from each line of JSON. */
#include <string.h>

#include "common/protocol/result.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

#define BLOCK_SIZE 16384
#define DIGIT_LIMIT 18 /* so that a number cannot overflow */

/*
 * The fast path. test_result_write() writes nearly every result in this form, with no escapes, and
 * with or without the last two members:
 *
 *     {"name":"TEXT","status":"TEXT","microseconds":DIGITS,"message":"TEXT"}
 *
 * Such a line is matched in place. This saves about 40% of the CPU time that the server spends on
 * receiving and storing a large set of results, which is why it exists beside jansson. Every other
 * line goes to jansson, and only jansson ever rejects a line.
 */

/* Each skip_*() function advances *at past what it matches. A NUL or a newline ends every line. */
static bool skip_literal(char **at, const char *literal)
{
    size_t length = strlen(literal);
    bool found = strncmp(*at, literal, length) == 0;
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
    return skip_literal(at, "\"");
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
        if (skip_literal(at, TEST_STATUS_NAMES[*status]))
            return skip_literal(at, "\"");
    }
    return false;
}

static char *terminate_span(struct span text)
{
    if (text.end)
        *text.end = '\0';
    return text.start;
}

/* Tries the fast path. It modifies the line only if it returns true. */
static bool add_plain_line(struct results *results, char *line)
{
    struct test_result result = {.microseconds = -1};
    struct span name, message = {0};
    char *at = line;
    if (!skip_literal(&at, "{\"name\":\"") || !skip_text(&at, &name) ||
        !skip_literal(&at, ",\"status\":\"") || !skip_status(&at, &result.status) ||
        (skip_literal(&at, ",\"microseconds\":") && !skip_number(&at, &result.microseconds)) ||
        (skip_literal(&at, ",\"message\":\"") && !skip_text(&at, &message)) ||
        !skip_literal(&at, "}\n"))
        return false;
    result.name = terminate_span(name);
    result.message = terminate_span(message);
    results_add(results, &result);
    return true;
}

static bool add_line_with_jansson(struct results *results, const char *line, size_t length,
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
        !add_line_with_jansson(results, line, length, error))
        return false;
    return results->tests.count <= RESULT_LIMIT ||
           error_set(error, ERROR_INVALID, "more than %d test results", RESULT_LIMIT);
}

/* Parses and removes the complete lines in text, and leaves an incomplete last line there. */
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
    char block[BLOCK_SIZE];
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
