#include "common/report/invocation.h"

#include <stdlib.h>
#include <string.h>

#include "common/os/path.h"
#include "common/report/runner.h"
#include "common/report/shell_expand.h"
#include "common/util/text.h"

#define BLANKS " \t\r\"'"
#define BREAKS "\n;&|()`"

static const char *const PYTESTS[] = {"pytest", "pytest-3", "py.test", "py.test-3", NULL};
/* A command follows these at once. The first two start the lines that shells echo. */
static const char *const LEADERS[] = {"+",   "$",  "!",  "{",  "if",  "then", "else", "do",
                                      "run", "-c", "-m", "--", "-ec", "-lc",  "exec", NULL};
/* A command follows these after flags of their own. */
static const char *const WRAPPERS[] = {
    "env",
    "time",
    "timeout",
    "nice",
    "nohup",
    "stdbuf",
    "taskset",
    "mpirun",
    "mpiexec",
    "srun",
    "xvfb-run",
    "oclgrind",
    "compute-sanitizer",
    NULL,
};
static const char *const LOOPS[] = {"for", "while", "until", NULL};
static const char *const RUNS_NO_TESTS[] = {"install",        "--version", "--help",     "-h",
                                            "--collect-only", "--co",      "--fixtures", NULL};

/* These make a runner stop at a failure, whichever program has them. */
static const char *const FAIL_FAST_OPTIONS[] = {
    "--failfast",      "-failfast",   "--fail-fast", "--gtest_fail_fast",
    "GTEST_FAIL_FAST", "--exitfirst", "--maxfail",   "--stop-on-failure",
    "--abort",         "--abortx",    "-aa",         "--abort-after",
    "--bail",          NULL,
};

/* One simple command, as far as it has been read. */
struct command {
    const char *format;
    bool is_past_program; /* the next word is an argument */
    bool is_wrapped;
    bool awaits_module;
    bool shows_no_tests;
    bool is_python;
    bool names_junit, has_abort_flag; /* together, they are Catch2's "-r junit -a" */
    bool fails_fast;
};

/* "-vf" has f. */
static bool has_short_option(const char *word, char letter)
{
    return word[0] == '-' && !word[1 + strspn(word + 1, "bcfqsvx")] && strchr(word, letter);
}

/* "junit" or "--reporter=JUnit::out=r.xml", but no file's name. */
static bool is_junit_reporter(const char *word)
{
    word = scan_optional(word, "--reporter=");
    return strcspn(word, ":") == strlen("junit") &&
           strncasecmp(word, "junit", strlen("junit")) == 0;
}

static bool is_fail_fast(const struct command *command, const char *word)
{
    size_t length = strcspn(word, "=");
    bool is_off = text_equal(word + length, "=0") || text_equal(word + length, "=false");
    for (const char *const *option = FAIL_FAST_OPTIONS; *option; option++) {
        if (strlen(*option) == length && text_starts_with(word, *option))
            return !is_off;
    }
    if (text_equal(command->format, PYTEST_RUNNER.format))
        return has_short_option(word, 'x');
    /* unittest accepts any prefix of a long option. */
    return command->is_python &&
           (has_short_option(word, 'f') || (length > 2 && text_starts_with("--failfast", word)));
}

/* Whether Python code turns unittest's option on, as "unittest.main(failfast = True)" does. */
static bool sets_failfast(const char *script)
{
    for (const char *at = script; (at = strstr(at, "failfast")); at++) {
        const char *value = at + strlen("failfast");
        value += strspn(value, BLANKS);
        if (*value != '=' && *value != ':')
            continue;
        value += strspn(value, BLANKS "=:\n");
        if (!scan(value, "False") && !scan(value, "false") && !scan(value, "None") && *value != '0')
            return true;
    }
    return false;
}

static void take_word(struct command *command, const char *word)
{
    const char *program = path_basename(word);
    bool may_be_program = !command->is_past_program || command->is_wrapped;
    if (text_equal(word, "-mpytest") || (may_be_program && text_index(PYTESTS, program) >= 0))
        command->format = PYTEST_RUNNER.format;
    else if (text_equal(word, "-munittest") ||
             (command->awaits_module && text_equal(word, "unittest")))
        command->format = UNITTEST_RUNNER.format;

    command->is_python |=
        command->format ||
        (may_be_program && (text_starts_with(program, "python") || text_ends_with(program, ".py")));
    command->is_python &= !text_equal(word, "pip");
    command->names_junit |= is_junit_reporter(word);
    command->has_abort_flag |= text_equal(word, "-a") || text_equal(word, "-x");
    command->fails_fast |= is_fail_fast(command, word);
    command->shows_no_tests |= text_index(RUNS_NO_TESTS, word) >= 0;
    command->is_wrapped |= may_be_program && text_index(WRAPPERS, program) >= 0;
    command->awaits_module = text_equal(word, "-m");
    bool is_assignment = !command->is_past_program && strchr(word, '=');
    command->is_past_program = !is_assignment && text_index(LEADERS, word) < 0;
}

/* Returns where the command ends. */
static const char *read_command(const char *at, struct invocations *found, bool *in_loop)
{
    struct command command = {0};
    while (*(at += strspn(at, BLANKS)) && !strchr(BREAKS, *at)) {
        size_t length = strcspn(at, *at == '#' ? "\n" : BLANKS BREAKS);
        char word[256];
        snprintf(word, sizeof(word), "%.*s", (int)(length < sizeof(word) ? length : 0), at);
        command.shows_no_tests |= *at == '>' && at[1] != '&';
        *in_loop |= !command.is_past_program && text_index(LOOPS, word) >= 0;
        if (*at != '#' && !text_equal(word, ",")) /* a comma separates a Python list's items */
            take_word(&command, word);
        at += length;
    }
    if (command.format && !command.shows_no_tests)
        *found =
            (struct invocations){command.format, found->count + 1, *in_loop, found->fails_fast};
    found->fails_fast |= command.fails_fast || (command.names_junit && command.has_abort_flag);
    return at;
}

static void read_commands(const char *text, struct invocations *found)
{
    bool in_loop = false;
    for (const char *at = text; *at; at += strspn(at, BREAKS))
        at = read_command(at, found, &in_loop);
}

/* A runner, or a script that is not visible here, may take its options from a variable. */
static void read_variables(const struct map *variables, struct invocations *found)
{
    const char *gtest = map_get(variables, "GTEST_FAIL_FAST");
    const char *pytest = map_get(variables, "PYTEST_ADDOPTS");
    struct buffer commands = {0};
    if (gtest && gtest[strspn(gtest, " 0")] && !strstr(gtest, "false"))
        buffer_add(&commands, "GTEST_FAIL_FAST=1\n");
    if (pytest)
        buffer_printf(&commands, "pytest %s\n", pytest);
    struct map_cursor cursor = {0};
    for (const char *value; (value = map_next(variables, &cursor));)
        buffer_printf(&commands, "%s\n", value);
    struct invocations in_values = {0};
    read_commands(buffer_text(&commands), &in_values);
    found->fails_fast |= in_values.fails_fast;
    buffer_free(&commands);
}

struct invocations invocations_find(const char *script)
{
    struct invocations found = {.fails_fast = sets_failfast(script)};
    struct map variables = {0};
    char *expanded = shell_expand(script, &variables);
    read_commands(expanded, &found);
    read_variables(&variables, &found);
    map_free(&variables, free);
    free(expanded);
    return found;
}
