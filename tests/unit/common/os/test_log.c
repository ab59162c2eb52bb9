/* Tests log levels. */
#include <fcntl.h>
#include <unistd.h>

#include "common/config/options.h"
#include "common/os/log.h"
#include "tests/unit/check.h"

static bool parse_level(char *level, struct error *error)
{
    static const struct field fields[] = {LOG_LEVEL_FIELD, {0}};
    static const struct command_syntax syntax = {"daemon", "", "", fields};
    char *argv[] = {"daemon", "--log-level", level, NULL};
    struct arguments arguments;
    char no_settings;
    enum options_result result = options_parse(&syntax, 3, argv, &no_settings, &arguments, error);
    arguments_free(&arguments);
    return result == OPTIONS_PROCEED;
}

/* Logs one message at each level. Returns the output, which the caller frees. */
static char *log_at_each_level(int *evaluations)
{
    int saved = dup(STDERR_FILENO), file = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(file, STDERR_FILENO);
    log_error("first");
    log_warning("second");
    log_info("third");
    log_debug("fourth %d", ++*evaluations);
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(file);
    return scratch_read("log");
}

TEST(each_level_includes_the_more_severe_ones)
{
    static char *const levels[] = {"error", "warning", "info", "debug"};
    static const char *const lines[] = {": error: first\n", ": warning: second\n", ": third\n",
                                        ": debug: fourth 1\n"};
    assert_int_equal(log_level, LOG_LEVEL_INFO);
    for (int level = 0; level < 4; level++) {
        struct error error;
        int evaluations = 0;
        assert_true(parse_level(levels[level], &error));
        char *output = log_at_each_level(&evaluations);
        for (int i = 0; i < 4; i++)
            assert_int_equal(strstr(output, lines[i]) != NULL, i <= level);
        assert_int_equal(evaluations, level == LOG_LEVEL_DEBUG);
        free(output);
    }
}

TEST(an_unknown_level_is_refused)
{
    struct error error;
    assert_false(parse_level("loud", &error));
    check_contains(error.message, "--log-level: 'loud' is not a log level; use error, warning");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_level_includes_the_more_severe_ones, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test(an_unknown_level_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
