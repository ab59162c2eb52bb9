#include "tests/unit/report_helpers.h"

#include <unistd.h>

static bool read_bytes(const char *bytes, size_t length, const char *command, struct report *report,
                       struct error *error)
{
    int fd = scratch_file(bytes, length);
    bool ok = report_read_output(fd, command, report, error);
    close(fd);
    return ok;
}

struct report report_of_bytes(const char *bytes, size_t length)
{
    struct report report;
    struct error error;
    if (!read_bytes(bytes, length, NULL, &report, &error))
        fail_msg("refused: %s", error.message);
    return report;
}

struct report report_of(const char *text)
{
    return report_of_bytes(text, strlen(text));
}

char *results_described(const struct results *results)
{
    struct buffer text = {0};
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *test = results->tests.items[i];
        buffer_separate(&text, "; ");
        buffer_printf(&text, "%s=%s", test->name, TEST_STATUS_NAMES[test->status]);
        if (test->message)
            buffer_printf(&text, "(%s)", test->message);
    }
    return buffer_take(&text);
}

static void check(const char *bytes, size_t length, const char *command, const char *expected)
{
    struct report report;
    struct error error;
    bool ok = read_bytes(bytes, length, command, &report, &error);
    char *tests = results_described(&report.results);
    char *found = !ok               ? mem_printf("refused: %s", error.message)
                  : !report.format  ? mem_printf("%sno runner", tests)
                  : report.complete ? mem_strdup(tests)
                                    : mem_printf("%s! %s", tests, report.incomplete_reason);
    free(tests);
    report_free(&report);
    check_and_free(found, expected);
}

void check_bytes_read(const char *bytes, size_t length, const char *expected)
{
    check(bytes, length, NULL, expected);
}

void check_output_read(const char *command, const char *text, const char *expected)
{
    check(text, strlen(text), command, expected);
}

void check_read(const char *text, const char *expected)
{
    check_bytes_read(text, strlen(text), expected);
}
