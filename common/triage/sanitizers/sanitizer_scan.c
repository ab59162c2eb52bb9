#include "common/triage/sanitizers/sanitizer_scan.h"

#include <stdlib.h>
#include <string.h>

#include "common/report/text/colour_codes.h"
#include "common/triage/phrase.h"
#include "common/util/text.h"

/* A longer line is examined in windows of this size, which overlap. */
#define WINDOW ((size_t)8192)
#define WINDOW_OVERLAP ((size_t)1024)
#define REPORT_LIMIT 2048
#define REPORT_LINE_LIMIT 500
#define UNCONFIRMED_LIMIT 64

/* Copies the text up to end, which is NULL for the end of the line. */
static char *shortened(const char *text, const char *end)
{
    size_t length = text_truncated_length(text, REPORT_LINE_LIMIT);
    if (end && end <= text + length)
        return mem_strndup(text, (size_t)(end - text));
    return mem_printf("%.*s%s", (int)length, text, text[length] ? "..." : "");
}

static void free_error(struct sanitizer_error *error)
{
    free(error->line);
    free(error->message);
    buffer_free(&error->report);
    free(error);
}

static size_t number_length(const char *text)
{
    return is_digit(*text) ? strspn(text, "0123456789abcdefx,") : 0;
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += number_length(a);
        b += number_length(b);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* Returns whether the match repeats this error. A summary repeats any error of its tool, and ASan
 * prints the summary for LSan. */
static bool is_repeat(const struct sanitizer_error *error, const struct sanitizer_line *match,
                      const char *message)
{
    if (error->is_unconfirmed)
        return match->kind == SANITIZER_LEAK && error->process == match->process;
    if (match->kind == SANITIZER_FAILED_SUMMARY)
        return text_equal(error->tool, match->tool) ||
               (text_equal(error->tool, "LSan") && text_equal(match->tool, "ASan"));
    return text_equal(error->tool, match->tool) && differ_only_in_numbers(error->message, message);
}

/* A summary decides whether the leak that its process printed is an error. */
static void resolve_leak(struct sanitizer_scan *scan, const struct sanitizer_line *summary)
{
    for (size_t i = 0; i < scan->errors.count; i++) {
        struct sanitizer_error *error = scan->errors.items[i];
        if (!error->is_unconfirmed || error->process != summary->process)
            continue;
        if (summary->kind == SANITIZER_FAILED_SUMMARY) {
            error->is_unconfirmed = false;
            scan->confirmed++;
        } else {
            scan->collecting = scan->collecting == error ? NULL : scan->collecting;
            vec_remove(&scan->errors, error);
            free_error(error);
        }
        return;
    }
}

static bool wants_errors(const struct sanitizer_scan *scan)
{
    return scan->confirmed <= scan->further_errors;
}

/* Returns whether the match starts a new error. */
static bool add_match(struct sanitizer_scan *scan, const struct sanitizer_line *match)
{
    bool is_leak = match->kind == SANITIZER_LEAK;
    if (!is_leak && match->kind != SANITIZER_ERROR)
        resolve_leak(scan, match);
    if (match->kind == SANITIZER_CLEAN_SUMMARY ||
        (is_leak && scan->errors.count - scan->confirmed == UNCONFIRMED_LIMIT))
        return false;
    char *message = shortened(match->message, match->end);
    for (size_t i = 0; i < scan->errors.count; i++) {
        if (is_repeat(scan->errors.items[i], match, message)) {
            free(message);
            return false;
        }
    }
    struct sanitizer_error *error = mem_alloc(sizeof(*error));
    *error = (struct sanitizer_error){match->tool,
                                      match->checks_device,
                                      shortened(match->start, match->end),
                                      message,
                                      .starts_stream = !scan->has_text,
                                      .is_unconfirmed = is_leak,
                                      .process = match->process};
    buffer_printf(&error->report, "%s%s", match->label ? match->label : "", error->line);
    vec_push(&scan->errors, error);
    scan->confirmed += !is_leak;
    scan->collecting = error;
    return true;
}

static void add_to_report(struct sanitizer_scan *scan, const char *line)
{
    char *text = shortened(line, NULL);
    if (scan->collecting->report.length + strlen(text) < REPORT_LIMIT)
        buffer_printf(&scan->collecting->report, "\n%s", text);
    else
        scan->collecting = NULL;
    free(text);
}

/* Makes the bytes the current line, without colour codes, NULs and trailing space. */
static void load_line(struct sanitizer_scan *scan, const char *bytes, size_t length)
{
    struct buffer line = scan->previous;
    scan->has_text |= line.length != 0;
    scan->previous = scan->line;
    scan->context.previous = buffer_text(&scan->previous);

    buffer_truncate(&line, 0);
    buffer_append(&line, bytes, length);
    for (size_t i = 0; i < length; i++) {
        if (!line.data[i] || line.data[i] == '\r')
            line.data[i] = ' ';
    }
    length = length ? colour_codes_strip(&(struct colour_state){0}, line.data) : 0;
    while (length && is_blank(line.data[length - 1]))
        length--;
    buffer_truncate(&line, length);
    scan->line = line;
}

static void scan_window(struct sanitizer_scan *scan, const char *bytes, size_t length)
{
    struct sanitizer_line match;
    load_line(scan, bytes, length);
    const char *line = buffer_text(&scan->line);
    bool matches = wants_errors(scan) &&
                   (scan->context.in_ctest_defects || sanitizer_format_may_match(bytes, length)) &&
                   sanitizer_format_match(&scan->context, line, &match);
    scan->has_text |= scan->previous.length && !(matches && match.is_previous);
    bool starts_report = matches && add_match(scan, &match) && !match.is_previous;
    if (scan->collecting && !starts_report)
        add_to_report(scan, line);
}

/* Scans the whole lines and full windows among the bytes, and returns how many bytes are done. */
static size_t scan_lines(struct sanitizer_scan *scan, const char *bytes, size_t length)
{
    bool may_match = sanitizer_format_may_match(bytes, length);
    size_t done = 0;
    while (scan->collecting || wants_errors(scan)) {
        /* Most output has no marker. Skip to its last line, which is the next line's context. */
        if (!may_match && !scan->collecting && !scan->context.in_ctest_defects) {
            const char *end = text_find_last(bytes + done, '\n', length - done);
            const char *before =
                end ? text_find_last(bytes + done, '\n', (size_t)(end - bytes) - done) : NULL;
            scan->has_text |= before != NULL;
            done = before ? (size_t)(before + 1 - bytes) : done;
        }
        size_t rest = length - done;
        const char *end = memchr(bytes + done, '\n', rest < WINDOW ? rest : WINDOW);
        if (!end && rest < WINDOW)
            return done;
        size_t size = end ? (size_t)(end - bytes) - done : WINDOW;
        scan_window(scan, bytes + done, size);
        done += end ? size + 1 : WINDOW - WINDOW_OVERLAP;
    }
    return length;
}

void sanitizer_scan_write(struct sanitizer_scan *scan, const char *bytes, size_t length)
{
    struct buffer *pending = &scan->pending;
    buffer_append(pending, bytes, length);
    if (pending->length >= WINDOW || memchr(bytes, '\n', length))
        buffer_drop_front(pending, scan_lines(scan, pending->data, pending->length));
}

const struct sanitizer_error *sanitizer_scan_finish(struct sanitizer_scan *scan)
{
    if (scan->pending.length)
        sanitizer_scan_write(scan, "\n", 1);
    buffer_truncate(&scan->line, 0);
    scan->context = (struct sanitizer_context){0};
    scan->collecting = NULL;
    return scan->errors.count ? scan->errors.items[0] : NULL;
}

void sanitizer_scan_free(struct sanitizer_scan *scan)
{
    for (struct sanitizer_error *error; (error = vec_pop(&scan->errors));)
        free_error(error);
    vec_free(&scan->errors);
    buffer_free(&scan->pending);
    buffer_free(&scan->line);
    buffer_free(&scan->previous);
}
