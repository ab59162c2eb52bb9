#include "common/triage/exception_blocks.h"

#include <string.h>

#include "common/triage/message_extractor.h"
#include "common/triage/phrase.h"
#include "common/util/text.h"

#define CHUNK ((size_t)8192)
#define NAME_LIMIT ((size_t)500)
#define WRAPPED_LENGTH 60

static void flush(struct exception_blocks *blocks)
{
    const struct exception_blocks_handler *handler = &blocks->handler;
    if (blocks->text.length)
        handler->block(blocks->test.length ? blocks->test.data : NULL, blocks->text.data,
                       handler->context);
    buffer_truncate(&blocks->text, 0);
    blocks->kept_length = 0;
    blocks->has_exception = blocks->has_comparison = false;
    blocks->in_traceback = blocks->in_marked_lines = blocks->is_chained = false;
}

static void open_section(struct exception_blocks *blocks, const char *name, size_t length)
{
    flush(blocks);
    buffer_truncate(&blocks->test, 0);
    buffer_append(&blocks->test, name,
                  length < NAME_LIMIT ? length : text_truncated_length(name, NAME_LIMIT));
}

static void add_boundary(struct exception_blocks *blocks, enum test_boundary boundary,
                         bool is_running)
{
    open_section(blocks, "", 0);
    if (boundary == BOUNDARY_PASSED && !blocks->is_running)
        boundary = BOUNDARY_MAYBE_PASSED;
    blocks->handler.boundary(boundary, blocks->handler.context);
    blocks->is_running = is_running;
}

/* Reads "___ name ___", with any number of underscores. */
static bool read_pytest_heading(struct exception_blocks *blocks, const char *line, const char *end)
{
    size_t rule = strspn(line, "_");
    const char *name = line + rule + 1;
    if (!rule || line[rule] != ' ' || !is_letter(*name) || (rule < 3 && end[-1] != '_'))
        return false;
    const char *rest =
        phrases_at(name, PHRASES("error at setup of", "error at teardown of", "error collecting"));
    name = rest ? phrase_skip_blanks(rest) : name;
    const char *last = text_find_last(name, ' ', (size_t)(end - name));
    end = last && last + 1 + strspn(last + 1, "_") == end ? last : end;
    add_boundary(blocks, BOUNDARY_NOT_PASSED, false);
    open_section(blocks, name, (size_t)(end - name));
    return true;
}

static bool read_heading(struct exception_blocks *blocks, const char *line, const char *end)
{
    const char *name = phrase_at(line, "[ run ]");
    bool starts = name != NULL;
    if (!name && (text_starts_with(line, "FAIL: ") || text_starts_with(line, "ERROR: "))) {
        name = strchr(line, ' ') + 1;
        const char *after = name + strcspn(name, " ");
        if (!phrases_find(name, after, PHRASES("test")) || (*after && after[1] != '('))
            return false;
    }
    if (!name)
        return read_pytest_heading(blocks, line, end);
    name = phrase_skip_blanks(name);
    add_boundary(blocks, BOUNDARY_NOT_PASSED, starts);
    open_section(blocks, name, strcspn(name, " "));
    return true;
}

/* Reads "FAILED file::name - message" from pytest's short summary. */
static bool read_summary(struct exception_blocks *blocks, const char *line, const char *end)
{
    if (!text_starts_with(line, "FAILED ") && !text_starts_with(line, "ERROR "))
        return false;
    const char *name = strchr(line, ' ') + 1;
    if (!memmem(name, strcspn(name, " "), ".py", 3))
        return false;
    const char *dash = text_ends_with(name, " -") ? end - 2 : strstr(name, " - ");
    add_boundary(blocks, BOUNDARY_NOT_PASSED, false);
    open_section(blocks, name, (size_t)((dash ? dash : end) - name));
    if (dash)
        buffer_printf(&blocks->text, "E  %s\n", dash + 2);
    return true;
}

/* Reads a line with which a runner starts or ends a test or a run. */
static bool read_boundary(struct exception_blocks *blocks, const char *line, const char *end)
{
    /* compute-sanitizer starts each line with nine equals signs, which is not a banner. */
    bool is_banner = text_starts_with(line, "===") && strspn(line, "=") != 9;
    bool is_total =
        (is_banner || is_digit(*line)) && strstr(line, " passed") && strstr(line, " in ");
    bool is_ctest = is_digit(*line) && strstr(line, " Test ") && strchr(line, '#');
    const char *bracket = strchr(line, '[');

    if ((is_total && !strstr(line, " failed") && !strstr(line, " error")) ||
        (is_ctest && strstr(line, " Passed ")) ||
        (bracket && phrases_find(bracket, end, PHRASES("[ ok ]", "[ skipped ]"))) ||
        text_starts_with(line, "PASSED") || text_equal(line, "ok")) {
        add_boundary(blocks, BOUNDARY_PASSED, false);
    } else if (text_equal(line, "OK") || text_starts_with(line, "OK (") ||
               (text_starts_with(line, "ok ") && is_digit(line[3]))) {
        add_boundary(blocks, BOUNDARY_MAYBE_PASSED, false);
    } else if ((is_banner && strstr(line, "test session starts")) ||
               (text_starts_with(line, "Start ") && is_digit(*phrase_skip_blanks(line + 6)))) {
        add_boundary(blocks, BOUNDARY_NOT_PASSED, true);
    } else if (is_total || is_ctest || (is_banner && !strstr(line, "short test summary")) ||
               phrase_at(line, "[ failed ]") || text_starts_with(line, "not ok ") ||
               text_starts_with(line, "FAILED (")) {
        add_boundary(blocks, BOUNDARY_NOT_PASSED, false);
    } else {
        return false;
    }
    return true;
}

/* Returns what a test printed after its name, if the name starts the line, or else the line. */
static const char *after_test_name(struct exception_blocks *blocks, const char *line)
{
    const char *after = line + strcspn(line, " ");
    const char *dots = text_starts_with(line, "test") ? strstr(after, ") ... ") : NULL;
    if (!dots && !memmem(line, (size_t)(after - line), ".py::", 5))
        return line;
    add_boundary(blocks, BOUNDARY_NOT_PASSED, true);
    const char *close = strchr(line, '[') && strchr(line, '[') < after ? strchr(line, ']') : NULL;
    return dots ? dots + 6 : phrase_skip_blanks(close ? close + 1 : after);
}

/* Finds skip reasons. Each is reported one line late, because the next line may continue it. */
static void read_skips(struct exception_blocks *blocks, const char *line)
{
    const struct exception_blocks_handler *handler = &blocks->handler;
    const char *word = strstr(line, "SKIP");
    if (!word && !(word = strstr(line, "... skipped ")) && text_ends_with(line, ": Skipped"))
        word = line + strlen(line) - strlen("Skipped");
    if (blocks->skip.length) {
        if (blocks->skip_continues && !word && !strstr(line, "::"))
            buffer_printf(&blocks->skip, "\n%.200s", line);
        handler->skip(blocks->skipped_test.length ? blocks->skipped_test.data : NULL,
                      phrase_skip_blanks(blocks->skip.data), handler->context);
        buffer_truncate(&blocks->skip, 0);
    }
    word = word ? phrases_at(word + strspn(word, ". "), PHRASES("skipped", "skip")) : NULL;
    if (!word || *word == '_')
        return;
    const char *location = strstr(word, ".py:");
    const char *reason = location ? location + strcspn(location, " ") : word + strspn(word, " :]");
    size_t reason_length = strnlen(reason, NAME_LIMIT);
    const char *close = *reason == '(' ? text_find_last(reason, ')', reason_length) : NULL;
    reason_length = close ? (size_t)(close - reason - 1) : reason_length;
    buffer_printf(&blocks->skip, " %.*s", (int)reason_length, reason + (close != NULL));
    blocks->skip_continues = !*reason || (!close && strlen(line) >= WRAPPED_LENGTH);

    size_t length = strcspn(line, " ");
    buffer_truncate(&blocks->skipped_test, 0);
    if (blocks->test.length && blocks->is_running)
        buffer_add(&blocks->skipped_test, blocks->test.data);
    else if (length < NAME_LIMIT &&
             (text_starts_with(line, "test") || memmem(line, length, "::", 2)))
        buffer_append(&blocks->skipped_test, line, length);
}

/* Returns whether the line starts an exception or a failed assertion. */
static bool starts_exception(struct exception_blocks *blocks, const char *line)
{
    bool is_marked = message_skip_pytest_marker(line) != NULL;
    bool was_marked = blocks->in_marked_lines;
    /* The line after one that pytest marked with "E" may be its wrapped continuation. */
    blocks->in_marked_lines = is_marked || (was_marked && *line && !strchr(">_", *line));
    if (is_marked)
        return !was_marked;
    const char *words = phrase_skip_blanks(line);
    if (strstr(words, "Traceback (most recent call")) {
        blocks->in_traceback = true;
        return true;
    }
    if (!blocks->in_marked_lines && message_skip_exception_name(words)) {
        bool ends_traceback = blocks->in_traceback;
        blocks->in_traceback = false;
        return !ends_traceback;
    }
    /* A source location with nothing after it is Catch2's heading, not an assertion. */
    return strchr(words, ' ') && message_starts_assertion(words);
}

/* Shortens a long block to the part around its first exception and its end. */
static void limit_length(struct exception_blocks *blocks)
{
    struct buffer *text = &blocks->text;

    if (text->length < blocks->kept_length + 3 * CHUNK)
        return;
    char *from = blocks->kept_length ? strchr(text->data + blocks->kept_length, '\n') : text->data;
    char *to = strchr(text->data + text->length - CHUNK, '\n');
    size_t kept = text->length - (size_t)(to - text->data);
    memmove(from, to, kept);
    buffer_truncate(text, (size_t)(from - text->data) + kept);
}

static void add_text(struct exception_blocks *blocks, const char *line)
{
    struct exception_blocks before = *blocks;
    bool raises = starts_exception(blocks, line);
    bool compares =
        phrases_at(phrase_skip_blanks(line),
                   PHRASES("not equal to tolerance", "arrays are not", "tensor likes are not"));
    bool is_new =
        (raises || text_starts_with(line, ">   ")) && before.has_exception && !before.is_chained;
    /* Prefer not to split before an indented line, which belongs with the line above it. */
    bool is_full = !before.in_traceback && !before.in_marked_lines &&
                   before.text.length > (*line && !is_blank(*line) ? CHUNK : 2 * CHUNK);
    if (!blocks->test.length && (is_new || is_full || (compares && before.has_comparison))) {
        flush(blocks);
        starts_exception(blocks, line);
    }
    if (raises && !blocks->has_exception)
        blocks->kept_length = blocks->text.length + 2 * CHUNK;
    blocks->has_exception |= raises;
    blocks->has_comparison |= compares;
    blocks->is_chained = message_is_chain_link(line) || (blocks->is_chained && !raises);
    buffer_add(&blocks->text, line);
    buffer_add_char(&blocks->text, '\n');
    limit_length(blocks);
    /* A script may tolerate a missing command, so the shell's message ends its block. */
    if (!blocks->test.length && !blocks->has_exception &&
        (text_ends_with(line, ": command not found") || text_ends_with(line, ": not found")))
        flush(blocks);
}

void exception_blocks_add(struct exception_blocks *blocks, const char *line)
{
    const char *words = phrase_skip_blanks(line);
    const char *end = words + strlen(words);
    if (text_starts_with(words, "===") && strchr(words, ' '))
        blocks->in_ignored_section = phrases_find(
            words, end,
            PHRASES("= passes =", "= xfailures =", "= xpasses =", "= warnings summary"));
    if (blocks->in_ignored_section)
        return;
    read_skips(blocks, words);
    if (*words && (read_heading(blocks, words, end) || read_summary(blocks, words, end) ||
                   read_boundary(blocks, words, end)))
        return;
    const char *rest = after_test_name(blocks, words);
    if (rest == words || !read_boundary(blocks, rest, end))
        add_text(blocks, rest == words ? line : rest);
}

void exception_blocks_finish(struct exception_blocks *blocks)
{
    read_skips(blocks, "");
    add_boundary(blocks, BOUNDARY_NOT_PASSED, false);
    buffer_free(&blocks->text);
    buffer_free(&blocks->test);
    buffer_free(&blocks->skip);
    buffer_free(&blocks->skipped_test);
}
