/* Tests the removal of prefixes, colour codes and encodings from log lines. */
#include <unistd.h>

#include "common/report/text/log_lines.h"
#include "tests/unit/check.h"

/* Returns the lines that were not overwritten, joined by line feeds. */
static char *lines_cleaned(const char *text)
{
    struct text_source source = {.fd = -1, .started = true, .ended = true};
    struct log_lines lines = {&source};
    struct buffer clean = {0};
    bool needs_break = false;
    buffer_add(&source.text, text);
    for (struct line line; log_lines_next(&lines, &line);) {
        if (line.overwritten)
            continue;
        if (needs_break)
            buffer_add_char(&clean, '\n');
        buffer_append(&clean, line.text, line.length);
        needs_break = !line.unfinished;
    }
    log_lines_free(&lines);
    buffer_free(&source.text);
    return buffer_take(&clean);
}

static void check_clean(const char *text, const char *expected)
{
    check_and_free(lines_cleaned(text), expected);
}

TEST(prefixes_are_removed_and_indentation_is_kept)
{
    static const char *const prefixes[] = {
        "[ 465s] ",
        "[   12.345678] ",
        "2024-01-02T03:04:05.1234567Z ",
        "[2024-01-02T03:04:05.123+01:00] ",
        "2024-01-02T03:04:05.123456Z 01O ",
        "2024/01/02 03:04:05,123 ",
        "[03:04:05] ",
        "03:04:05  ",
        "Jan 02 03:04:05 ",
        "Jan 02 03:04:05 node1 runner[77]: ",
        "test\tRun tests\t2024-01-02T03:04:05.1Z ",
        "1704164645.25 ",
        "12: ",
        "#12 3.456 ",
        "web_1  | ",
        "python3.11-onnx-1.14> ",
        "DEBUG util.py:446:  ",
        "[rank0]: ",
        "[1,0]<stdout>:",
        "\x1b_bk;t=1704164645\a",
        "> > [ 465s] 3: ",
    };
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        char *text = mem_printf("%sa\n%s    b\n", prefixes[i], prefixes[i]);
        check_clean(text, "a\n    b");
        free(text);
    }
}

TEST(what_only_looks_like_a_prefix_or_a_code_stays)
{
    static const char *const lines[] = {
        ">       assert a == b",
        "[ RUN      ] A.B",
        "[gw0] [ 10%] PASSED",
        "[1.5 2.5] differs",
        "[nan nan] differs",
        "t.cc:6: Failure",
        "a[m] = b[0]",
        "test_wait[5m-gpu]",
        "took [4ms]",
        "1..5",
        "x -> y",
    };
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        check_clean(lines[i], lines[i]);
    check_clean("> def test():\n> >       assert a", "def test():\n>       assert a");
}

TEST(colour_codes_are_removed_with_any_form_of_escape)
{
    static const char *const escapes[] = {"\x1b",  "",     "^[",          "\\x1b",
                                          "\\033", "#x1B", "\xef\xbf\xbd"};
    for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
        const char *e = escapes[i];
        char *text =
            mem_printf("%s[1m%s[31mE  t[m-1] [1, 2]%s[0m %s[0;32m[ OK ] %s[mA.B", e, e, e, e, e);
        check_clean(text, "E  t[m-1] [1, 2] [ OK ] A.B");
        free(text);
    }
}

TEST(a_carriage_return_overwrites_unless_it_ends_every_line)
{
    check_clean("10%\r100%\r\ndone\r\r\n", "100%\ndone");
    check_clean("a\rb\r", "a\nb");
}

TEST(other_encodings_become_utf8)
{
    static const char wide[] = "\xff\xfeo\0k\0\xe9\0\r\0\n\0";
    struct error error;
    struct text_source source = {.fd = scratch_file(wide, sizeof(wide) - 1)};
    struct log_lines lines = {&source};
    struct line line;
    assert_true(log_lines_next(&lines, &line));
    assert_string_equal(line.text, "ok\xc3\xa9");
    assert_false(log_lines_next(&lines, &line));
    log_lines_free(&lines);
    assert_true(text_source_close(&source, &error));
    close(source.fd);
    check_clean("\xef\xbb\xbfok\xe9\xc2\xa0!", "ok\xc3\xa9 !");
}

TEST(a_long_line_is_returned_completely_in_pieces)
{
    char *text = mem_printf("%0200000d\xc3\xa9 end\nnext", 0);
    check_clean(text, text);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_are_removed_and_indentation_is_kept),
        cmocka_unit_test(what_only_looks_like_a_prefix_or_a_code_stays),
        cmocka_unit_test(colour_codes_are_removed_with_any_form_of_escape),
        cmocka_unit_test(a_carriage_return_overwrites_unless_it_ends_every_line),
        cmocka_unit_test(other_encodings_become_utf8),
        cmocka_unit_test(a_long_line_is_returned_completely_in_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
