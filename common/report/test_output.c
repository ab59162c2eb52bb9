#include "common/report/test_output.h"

#include <stdlib.h>
#include <string.h>

#include "common/os/path.h"
#include "common/protocol/result.h"
#include "common/report/text/scan.h"
#include "common/util/text.h"

enum rank { RANK_NONE, RANK_HINT, RANK_ERROR, RANK_FAILURE, RANK_LAST_WORDS, RANK_ENDING };

/* The first row whose texts are both in a line applies. */
static const struct sign {
    const char *text;
    const char *also;
    enum rank rank;
    bool is_fatal;
} SIGNS[] = {
    {"Assertion ", "thread: [", RANK_LAST_WORDS}, /* in a kernel, which the host survives */
    {"Assertion `", "failed", RANK_LAST_WORDS, true},
    {"Assertion '", "failed", RANK_LAST_WORDS, true},
    {"Assertion \"", "failed", RANK_LAST_WORDS, true},
    {"Assertion failed", "", RANK_LAST_WORDS, true},
    {"what():", "", RANK_LAST_WORDS, true},
    {"Check failed:", "", RANK_LAST_WORDS, true},
    {"Memory access fault by GPU", "", RANK_LAST_WORDS, true},
    {"Sanitizer:", "ERROR", RANK_LAST_WORDS, true},
    {"LLVM ERROR:", "", RANK_LAST_WORDS, true},
    {"*** ", "detected ***", RANK_LAST_WORDS, true},
    {"double free or corruption", "", RANK_LAST_WORDS, true},
    {"(): invalid ", "", RANK_LAST_WORDS, true},
    {"Fatal Python error", "", RANK_ENDING, true},
    {"Windows fatal exception", "", RANK_ENDING, true},
    {"+ Timeout +", "", RANK_ENDING, true},
    {"terminate called", "", RANK_ENDING, true},
    {"terminating ", "uncaught exception", RANK_LAST_WORDS, true},
    {"(core dumped)", "", RANK_ENDING, true},
    {"Segmentation fault", "", RANK_ENDING, true},
    {"Bus error", "", RANK_ENDING, true},
    {"Illegal instruction", "", RANK_ENDING, true},
    {"Floating point exception", "", RANK_ENDING, true},
    {"Abort trap", "", RANK_ENDING, true},
    {"eceived signal", "SIG", RANK_ENDING, true},
    {"rror:", "", RANK_ERROR},
    {"ERROR", "", RANK_HINT},
    {"FAIL", "", RANK_HINT},
    {"illegal ", "", RANK_HINT},
};

/* As a shell reports a child's death: alone, or after "line 3: 4242 ". */
static bool is_shell_report(const char *text)
{
    static const char *const words[] = {"Aborted", "Killed", "Terminated"};
    const char *job = scan(text, "%*: line %d: %d ");
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        const char *rest = scan(job ? job : text, words[i]);
        if (rest && (job || !*rest))
            return true;
    }
    return false;
}

static struct sign sign_in(const char *text)
{
    if (scan(text, "E "))
        return (struct sign){.rank = RANK_FAILURE};
    for (size_t i = 0; i < ARRAY_SIZE(SIGNS); i++) {
        if (strstr(text, SIGNS[i].text) && strstr(text, SIGNS[i].also))
            return SIGNS[i];
    }
    bool died = is_shell_report(text);
    return (struct sign){.rank = died ? RANK_ENDING : RANK_NONE, .is_fatal = died};
}

static void note_frame(struct output *output, const char *text)
{
    output->under_pytest |= strstr(text, "_pytest/") || strstr(text, "_pytest\\");
    output->under_xdist |= strstr(text, "xdist/remote.py") || strstr(text, "execnet/");
    output->under_unittest |= strstr(text, "unittest/case.py") || strstr(text, "unittest\\case.py");
    const char *path = scan(text, "File \"");
    const char *end = scan(path, "%*\"");
    const char *function = scan(scan_optional(scan(end, ", line %d"), ","), " in ");
    if (!function)
        return;
    char *file = mem_strndup(path, (size_t)(end - 1 - path));
    /* A helper may be called test_something too, but seldom in a file that is. */
    bool is_better = !output->test_file || (!strstr(path_basename(output->test_file), "test") &&
                                            strstr(path_basename(file), "test"));
    if (is_better && text_starts_with(function, "test")) {
        mem_replace(&output->test_file, file);
        mem_replace(&output->test_function, function);
    }
    free(file);
}

static void set_cause(struct output *output, enum rank rank, const char *text, size_t length)
{
    buffer_truncate(&output->cause, 0);
    buffer_append(&output->cause, text, length);
    output->cause_rank = (int)rank;
    output->cause_goes_on = false;
}

/* GoogleTest's "t.cc:6: Failure" and what follows, worded as in its XML. */
static bool note_failure(struct output *output, const char *text)
{
    bool opens = text_ends_with(text, ": Failure") || text_ends_with(text, ": Skipped");
    if (opens && output->cause_rank < RANK_FAILURE) {
        set_cause(output, RANK_FAILURE, text, strlen(text) - strlen(": Failure"));
        output->cause_goes_on = true;
    } else if (opens || scan(text, "[ FAILED ]") || scan(text, "[ SKIPPED ]")) {
        output->cause_goes_on = false;
    } else if (output->cause_goes_on && output->cause.length < RESULT_MESSAGE_LIMIT) {
        buffer_printf(&output->cause, "\n%s", text);
    }
    return opens;
}

void output_add(struct output *output, const struct line *line, const char *text)
{
    excerpt_add_line(&output->text, line, text);
    const char *body = scan(text, "%_");
    if (!*body)
        return;
    output->lines++;
    /* What a death test's child printed says nothing of this process. */
    if (note_failure(output, text) || scan(body, "[ DEATH ]"))
        return;
    if (output->in_dump)
        note_frame(output, body);
    struct sign sign = sign_in(body);
    if (sign.is_fatal && !output->is_fatal)
        output->fatal_line = output->lines;
    output->is_fatal |= sign.is_fatal;
    if (sign.rank == RANK_ENDING) {
        output->in_dump = strstr(body, "Python") || strstr(body, "Windows") || strchr(body, '+');
        if (!output->ending)
            output->ending = mem_strdup(strstr(body, "+ Timeout +") ? "Timeout" : body);
    } else if ((int)sign.rank > output->cause_rank &&
               (!output->ending || sign.rank == RANK_LAST_WORDS)) {
        body = scan_optional(body, "E ");
        set_cause(output, sign.rank, body, strlen(body));
    }
}

void output_add_text(struct output *output, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        char *copy = mem_strndup(text, length);
        output_add(output, &(struct line){0}, copy);
        free(copy);
        text += length + (text[length] != '\0');
    }
}

char *output_message(const struct output *output, bool crashed)
{
    struct buffer message = {0};
    buffer_add(&message, buffer_text(&output->cause));
    if (output->ending && output->cause_rank != RANK_LAST_WORDS && !output->cause_goes_on) {
        buffer_separate(&message, "\n");
        buffer_add(&message, output->ending);
    }
    if (message.length)
        return buffer_take(&message);
    char *text = text_trimmed(buffer_text(&output->text.text), output->text.text.length);
    const char *line = crashed && strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    buffer_append(&message, line, strcspn(line, "\n"));
    free(text);
    return buffer_take(&message);
}

void output_clear(struct output *output)
{
    free(output->ending);
    free(output->test_file);
    free(output->test_function);
    excerpt_clear(&output->text);
    buffer_truncate(&output->cause, 0);
    *output = (struct output){.text = output->text, .cause = output->cause};
}

void output_free(struct output *output)
{
    output_clear(output);
    excerpt_free(&output->text);
    buffer_free(&output->cause);
}
