#include "common/report/test_output.h"

#include <stdlib.h>
#include <string.h>

#include "common/os/path.h"
#include "common/protocol/result.h"
#include "common/report/text/scan.h"
#include "common/util/text.h"

enum rank { RANK_NONE, RANK_HINT, RANK_ERROR, RANK_FAILURE, RANK_FATAL_MESSAGE, RANK_TERMINATION };

/* The first row applies whose `text` and `also` both occur in the line. */
static const struct indicator {
    const char *text;
    const char *also;
    enum rank rank;
    bool is_fatal;
} INDICATORS[] = {
    {"Assertion ", "thread: [", RANK_FATAL_MESSAGE}, /* a GPU kernel's; the process survives */
    {"Assertion `", "failed", RANK_FATAL_MESSAGE, true},
    {"Assertion '", "failed", RANK_FATAL_MESSAGE, true},
    {"Assertion \"", "failed", RANK_FATAL_MESSAGE, true},
    {"Assertion failed", "", RANK_FATAL_MESSAGE, true},
    {"what():", "", RANK_FATAL_MESSAGE, true},
    {"Check failed:", "", RANK_FATAL_MESSAGE, true},
    {"Memory access fault by GPU", "", RANK_FATAL_MESSAGE, true},
    {"Sanitizer:", "ERROR", RANK_FATAL_MESSAGE, true},
    {"LLVM ERROR:", "", RANK_FATAL_MESSAGE, true},
    {"*** ", "detected ***", RANK_FATAL_MESSAGE, true},
    {"double free or corruption", "", RANK_FATAL_MESSAGE, true},
    {"(): invalid ", "", RANK_FATAL_MESSAGE, true},
    {"Fatal Python error", "", RANK_TERMINATION, true},
    {"Windows fatal exception", "", RANK_TERMINATION, true},
    {"+ Timeout +", "", RANK_TERMINATION, true},
    {"terminate called", "", RANK_TERMINATION, true},
    {"terminating ", "uncaught exception", RANK_FATAL_MESSAGE, true},
    {"(core dumped)", "", RANK_TERMINATION, true},
    {"Segmentation fault", "", RANK_TERMINATION, true},
    {"Bus error", "", RANK_TERMINATION, true},
    {"Illegal instruction", "", RANK_TERMINATION, true},
    {"Floating point exception", "", RANK_TERMINATION, true},
    {"Abort trap", "", RANK_TERMINATION, true},
    {"eceived signal", "SIG", RANK_TERMINATION, true},
    {"rror:", "", RANK_ERROR},
    {"ERROR", "", RANK_HINT},
    {"FAIL", "", RANK_HINT},
    {"illegal ", "", RANK_HINT},
};

/* Returns whether a shell reports a killed child, alone on the line or after "line 3: 4242 ". */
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

static struct indicator find_indicator(const char *text)
{
    if (scan(text, "E "))
        return (struct indicator){.rank = RANK_FAILURE};
    for (size_t i = 0; i < ARRAY_SIZE(INDICATORS); i++) {
        if (strstr(text, INDICATORS[i].text) && strstr(text, INDICATORS[i].also))
            return INDICATORS[i];
    }
    bool died = is_shell_report(text);
    return (struct indicator){.rank = died ? RANK_TERMINATION : RANK_NONE, .is_fatal = died};
}

static void read_stack_frame(struct test_output *output, const char *text)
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
    /* A helper function may also be named test_something, so prefer a frame in a test file. */
    bool is_better = !output->test_file || (!strstr(path_basename(output->test_file), "test") &&
                                            strstr(path_basename(file), "test"));
    if (is_better && text_starts_with(function, "test")) {
        mem_replace(&output->test_file, file);
        mem_replace(&output->test_function, function);
    }
    free(file);
}

static void set_cause(struct test_output *output, enum rank rank, const char *text, size_t length)
{
    buffer_truncate(&output->cause, 0);
    buffer_append(&output->cause, text, length);
    output->cause_rank = (int)rank;
    output->cause_continues = false;
}

/* Collects GoogleTest's "t.cc:6: Failure" and the lines after it, worded as in its XML report.
 * Returns whether the line starts a failure or a skip. */
static bool read_gtest_failure(struct test_output *output, const char *text)
{
    bool starts_failure = text_ends_with(text, ": Failure") || text_ends_with(text, ": Skipped");
    if (starts_failure && output->cause_rank < RANK_FAILURE) {
        set_cause(output, RANK_FAILURE, text, strlen(text) - strlen(": Failure"));
        output->cause_continues = true;
    } else if (starts_failure || scan(text, "[ FAILED ]") || scan(text, "[ SKIPPED ]")) {
        output->cause_continues = false;
    } else if (output->cause_continues && output->cause.length < RESULT_MESSAGE_LIMIT) {
        buffer_printf(&output->cause, "\n%s", text);
    }
    return starts_failure;
}

void test_output_add(struct test_output *output, const struct line *line, const char *text)
{
    excerpt_add_line(&output->text, line, text);
    const char *body = scan(text, "%_");
    if (!*body)
        return;
    output->lines++;
    /* The output of a death test's child process says nothing about this process. */
    if (read_gtest_failure(output, text) || scan(body, "[ DEATH ]"))
        return;
    if (output->in_stack_dump)
        read_stack_frame(output, body);
    struct indicator indicator = find_indicator(body);
    if (indicator.is_fatal && !output->is_fatal)
        output->fatal_line = output->lines;
    output->is_fatal |= indicator.is_fatal;
    if (indicator.rank == RANK_TERMINATION) {
        output->in_stack_dump =
            strstr(body, "Python") || strstr(body, "Windows") || strchr(body, '+');
        if (!output->termination)
            output->termination = mem_strdup(strstr(body, "+ Timeout +") ? "Timeout" : body);
    } else if ((int)indicator.rank > output->cause_rank &&
               (!output->termination || indicator.rank == RANK_FATAL_MESSAGE)) {
        body = scan_optional(body, "E ");
        set_cause(output, indicator.rank, body, strlen(body));
    }
}

void test_output_add_text(struct test_output *output, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        char *copy = mem_strndup(text, length);
        test_output_add(output, &(struct line){0}, copy);
        free(copy);
        text += length + (text[length] != '\0');
    }
}

char *test_output_message(const struct test_output *output, bool crashed)
{
    struct buffer message = {0};
    buffer_add(&message, buffer_text(&output->cause));
    if (output->termination && output->cause_rank != RANK_FATAL_MESSAGE &&
        !output->cause_continues) {
        buffer_separate(&message, "\n");
        buffer_add(&message, output->termination);
    }
    if (message.length)
        return buffer_take(&message);
    char *text = text_trimmed(buffer_text(&output->text.text), output->text.text.length);
    const char *line = crashed && strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    buffer_append(&message, line, strcspn(line, "\n"));
    free(text);
    return buffer_take(&message);
}

void test_output_clear(struct test_output *output)
{
    free(output->termination);
    free(output->test_file);
    free(output->test_function);
    excerpt_clear(&output->text);
    buffer_truncate(&output->cause, 0);
    *output = (struct test_output){.text = output->text, .cause = output->cause};
}

void test_output_free(struct test_output *output)
{
    test_output_clear(output);
    excerpt_free(&output->text);
    buffer_free(&output->cause);
}
