#include "common/triage/exception_blocks.h"

#include <string.h>

#include "common/triage/message_extractor.h"
#include "common/triage/phrase.h"
#include "common/util/text.h"

#define PIECE ((size_t)8192)
#define NAME_LIMIT ((size_t)500)
#define WRAPPED_LENGTH 60

static void flush(struct exception_blocks *episodes)
{
    const struct exception_blocks_handler *handler = &episodes->handler;
    if (episodes->text.length)
        handler->episode(episodes->test.length ? episodes->test.data : NULL, episodes->text.data,
                         handler->context);
    buffer_truncate(&episodes->text, 0);
    episodes->pinned = 0;
    episodes->has_raised = episodes->has_comparison = false;
    episodes->in_traceback = episodes->in_marks = episodes->linked = false;
}

static void open_section(struct exception_blocks *episodes, const char *name, size_t length)
{
    flush(episodes);
    buffer_truncate(&episodes->test, 0);
    buffer_append(&episodes->test, name,
                  length < NAME_LIMIT ? length : text_truncated_length(name, NAME_LIMIT));
}

static void mark_border(struct exception_blocks *episodes, enum test_boundary border, bool is_running)
{
    open_section(episodes, "", 0);
    if (border == BOUNDARY_PASSED && !episodes->is_running)
        border = BOUNDARY_MAYBE_PASSED;
    episodes->handler.border(border, episodes->handler.context);
    episodes->is_running = is_running;
}

/* "___ name ___", with any number of underscores. */
static bool take_pytest_heading(struct exception_blocks *episodes, const char *line, const char *end)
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
    mark_border(episodes, BOUNDARY_NOT_PASSED, false);
    open_section(episodes, name, (size_t)(end - name));
    return true;
}

static bool take_heading(struct exception_blocks *episodes, const char *line, const char *end)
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
        return take_pytest_heading(episodes, line, end);
    name = phrase_skip_blanks(name);
    mark_border(episodes, BOUNDARY_NOT_PASSED, starts);
    open_section(episodes, name, strcspn(name, " "));
    return true;
}

/* "FAILED file::name - message", from pytest's short summary. */
static bool take_summary(struct exception_blocks *episodes, const char *line, const char *end)
{
    if (!text_starts_with(line, "FAILED ") && !text_starts_with(line, "ERROR "))
        return false;
    const char *name = strchr(line, ' ') + 1;
    if (!memmem(name, strcspn(name, " "), ".py", 3))
        return false;
    const char *dash = text_ends_with(name, " -") ? end - 2 : strstr(name, " - ");
    mark_border(episodes, BOUNDARY_NOT_PASSED, false);
    open_section(episodes, name, (size_t)((dash ? dash : end) - name));
    if (dash)
        buffer_printf(&episodes->text, "E  %s\n", dash + 2);
    return true;
}

/* The lines with which runners start and end a test or a run. */
static bool take_border(struct exception_blocks *episodes, const char *line, const char *end)
{
    /* NVIDIA's sanitizer starts each of its lines with nine signs. */
    bool is_banner = text_starts_with(line, "===") && strspn(line, "=") != 9;
    bool is_total =
        (is_banner || is_digit(*line)) && strstr(line, " passed") && strstr(line, " in ");
    bool is_ctest = is_digit(*line) && strstr(line, " Test ") && strchr(line, '#');
    const char *mark = strchr(line, '[');

    if ((is_total && !strstr(line, " failed") && !strstr(line, " error")) ||
        (is_ctest && strstr(line, " Passed ")) ||
        (mark && phrases_find(mark, end, PHRASES("[ ok ]", "[ skipped ]"))) ||
        text_starts_with(line, "PASSED") || text_equal(line, "ok")) {
        mark_border(episodes, BOUNDARY_PASSED, false);
    } else if (text_equal(line, "OK") || text_starts_with(line, "OK (") ||
               (text_starts_with(line, "ok ") && is_digit(line[3]))) {
        mark_border(episodes, BOUNDARY_MAYBE_PASSED, false);
    } else if ((is_banner && strstr(line, "test session starts")) ||
               (text_starts_with(line, "Start ") && is_digit(*phrase_skip_blanks(line + 6)))) {
        mark_border(episodes, BOUNDARY_NOT_PASSED, true);
    } else if (is_total || is_ctest || (is_banner && !strstr(line, "short test summary")) ||
               phrase_at(line, "[ failed ]") || text_starts_with(line, "not ok ") ||
               text_starts_with(line, "FAILED (")) {
        mark_border(episodes, BOUNDARY_NOT_PASSED, false);
    } else {
        return false;
    }
    return true;
}

/* A test's name at the start of a line, and what the test printed after it on the same line. */
static const char *after_test_name(struct exception_blocks *episodes, const char *line)
{
    const char *after = line + strcspn(line, " ");
    const char *dots = text_starts_with(line, "test") ? strstr(after, ") ... ") : NULL;
    if (!dots && !memmem(line, (size_t)(after - line), ".py::", 5))
        return line;
    mark_border(episodes, BOUNDARY_NOT_PASSED, true);
    const char *close = strchr(line, '[') && strchr(line, '[') < after ? strchr(line, ']') : NULL;
    return dots ? dots + 6 : phrase_skip_blanks(close ? close + 1 : after);
}

/* A reason is handed over with the line after it, which may hold it or the rest of it. */
static void watch_skips(struct exception_blocks *episodes, const char *line)
{
    const struct exception_blocks_handler *handler = &episodes->handler;
    const char *word = strstr(line, "SKIP");
    if (!word && !(word = strstr(line, "... skipped ")) && text_ends_with(line, ": Skipped"))
        word = line + strlen(line) - strlen("Skipped");
    if (episodes->skip.length) {
        if (episodes->skip_goes_on && !word && !strstr(line, "::"))
            buffer_printf(&episodes->skip, "\n%.200s", line);
        handler->skip(episodes->skipped_test.length ? episodes->skipped_test.data : NULL,
                      phrase_skip_blanks(episodes->skip.data), handler->context);
        buffer_truncate(&episodes->skip, 0);
    }
    word = word ? phrases_at(word + strspn(word, ". "), PHRASES("skipped", "skip")) : NULL;
    if (!word || *word == '_')
        return;
    const char *place = strstr(word, ".py:");
    const char *reason = place ? place + strcspn(place, " ") : word + strspn(word, " :]");
    size_t reason_length = strnlen(reason, NAME_LIMIT);
    const char *close = *reason == '(' ? text_find_last(reason, ')', reason_length) : NULL;
    reason_length = close ? (size_t)(close - reason - 1) : reason_length;
    buffer_printf(&episodes->skip, " %.*s", (int)reason_length, reason + (close != NULL));
    episodes->skip_goes_on = !*reason || (!close && strlen(line) >= WRAPPED_LENGTH);

    size_t length = strcspn(line, " ");
    buffer_truncate(&episodes->skipped_test, 0);
    if (episodes->test.length && episodes->is_running)
        buffer_add(&episodes->skipped_test, episodes->test.data);
    else if (length < NAME_LIMIT &&
             (text_starts_with(line, "test") || memmem(line, length, "::", 2)))
        buffer_append(&episodes->skipped_test, line, length);
}

/* Whether the line starts an exception or a failed assertion. */
static bool starts_raising(struct exception_blocks *episodes, const char *line)
{
    bool is_marked = message_skip_pytest_marker(line) != NULL;
    bool was_marked = episodes->in_marks;
    /* The line after a marked one may be the rest of it. */
    episodes->in_marks = is_marked || (was_marked && *line && !strchr(">_", *line));
    if (is_marked)
        return !was_marked;
    const char *words = phrase_skip_blanks(line);
    if (strstr(words, "Traceback (most recent call")) {
        episodes->in_traceback = true;
        return true;
    }
    if (!episodes->in_marks && message_skip_exception_name(words)) {
        bool ends_traceback = episodes->in_traceback;
        episodes->in_traceback = false;
        return !ends_traceback;
    }
    /* A place with no word after it is Catch2's heading. */
    return strchr(words, ' ') && message_starts_assertion(words);
}

/* Of a long episode, keeps the part around its first exception, and its end. */
static void bound(struct exception_blocks *episodes)
{
    struct buffer *text = &episodes->text;

    if (text->length < episodes->pinned + 3 * PIECE)
        return;
    char *from = episodes->pinned ? strchr(text->data + episodes->pinned, '\n') : text->data;
    char *to = strchr(text->data + text->length - PIECE, '\n');
    size_t kept = text->length - (size_t)(to - text->data);
    memmove(from, to, kept);
    buffer_truncate(text, (size_t)(from - text->data) + kept);
}

static void add_text(struct exception_blocks *episodes, const char *line)
{
    struct exception_blocks before = *episodes;
    bool raises = starts_raising(episodes, line);
    bool compares =
        phrases_at(phrase_skip_blanks(line),
                   PHRASES("not equal to tolerance", "arrays are not", "tensor likes are not"));
    bool is_new = (raises || text_starts_with(line, ">   ")) && before.has_raised && !before.linked;
    /* An indented line belongs with the one above, as source does with its warning. */
    bool is_full = !before.in_traceback && !before.in_marks &&
                   before.text.length > (*line && !is_blank(*line) ? PIECE : 2 * PIECE);
    if (!episodes->test.length && (is_new || is_full || (compares && before.has_comparison))) {
        flush(episodes);
        starts_raising(episodes, line);
    }
    if (raises && !episodes->has_raised)
        episodes->pinned = episodes->text.length + 2 * PIECE;
    episodes->has_raised |= raises;
    episodes->has_comparison |= compares;
    episodes->linked = message_is_chain_link(line) || (episodes->linked && !raises);
    buffer_add(&episodes->text, line);
    buffer_add_char(&episodes->text, '\n');
    bound(episodes);
    /* A script may tolerate a missing command, so the shell's message ends its block. */
    if (!episodes->test.length && !episodes->has_raised &&
        (text_ends_with(line, ": command not found") || text_ends_with(line, ": not found")))
        flush(episodes);
}

void exception_blocks_add(struct exception_blocks *episodes, const char *line)
{
    const char *words = phrase_skip_blanks(line);
    const char *end = words + strlen(words);
    if (text_starts_with(words, "===") && strchr(words, ' '))
        episodes->is_excused = phrases_find(
            words, end,
            PHRASES("= passes =", "= xfailures =", "= xpasses =", "= warnings summary"));
    if (episodes->is_excused)
        return;
    watch_skips(episodes, words);
    if (*words && (take_heading(episodes, words, end) || take_summary(episodes, words, end) ||
                   take_border(episodes, words, end)))
        return;
    const char *rest = after_test_name(episodes, words);
    if (rest == words || !take_border(episodes, rest, end))
        add_text(episodes, rest == words ? line : rest);
}

void exception_blocks_finish(struct exception_blocks *episodes)
{
    watch_skips(episodes, "");
    mark_border(episodes, BOUNDARY_NOT_PASSED, false);
    buffer_free(&episodes->text);
    buffer_free(&episodes->test);
    buffer_free(&episodes->skip);
    buffer_free(&episodes->skipped_test);
}
