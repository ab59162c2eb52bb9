/* Reading lines of results: the short cut for plain lines must never differ from jansson. */
#include "common/protocol/result.h"
#include "tests/unit/check.h"

/* The results as lines again, or NULL if the text is refused. */
static char *reread(const char *text, size_t length, struct error *error)
{
    struct results results = {0};
    char *lines = NULL;
    size_t size;
    FILE *in = fmemopen((char *)text, length, "r");
    if (results_read(&results, in, error)) {
        FILE *out = open_memstream(&lines, &size);
        for (size_t i = 0; i < results.tests.count; i++)
            test_result_write(results.tests.items[i], out);
        fclose(out);
    }
    fclose(in);
    results_free(&results);
    return lines;
}

/* text starts with a space, with which it is no plain line. */
static void check_both_ways(const char *text, size_t length)
{
    struct error error;
    char *slow = reread(text, length, &error), *fast = reread(text + 1, length - 1, &error);
    assert_string_equal(fast ? fast : "refused", slow ? slow : "refused");
    free(slow);
    free(fast);
}

TEST(a_line_reads_the_same_whatever_byte_is_changed_or_cut_off)
{
    static const char *const lines[] = {
        " {\"name\":\"a[b]\",\"status\":\"skipped\",\"microseconds\":105,\"message\":\"no\"}\n",
        " {\"name\":\"\",\"status\":\"flaky\",\"microseconds\":0}\n",
        " {\"name\":\"a\",\"status\":\"failed\",\"message\":\"\"}\n",
        " {\"name\":\"a\",\"status\":\"passed\",\"microseconds\":999999999999999999}\n",
        " {\"name\":\"a\",\"status\":\"passed\",\"microseconds\":9223372036854775807}\n",
    };
    static const char bytes[] = "\0\t\n \"\\,:}-.09eu\x7f\x80\xc3\xff";
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        size_t length = strlen(lines[i]);
        char *line = mem_strdup(lines[i]);
        for (size_t at = 1; at < length; at++) {
            check_both_ways(line, at + 1);
            for (size_t j = 0; j < sizeof(bytes) - 1; j++) {
                line[at] = bytes[j];
                check_both_ways(line, length);
            }
            line[at] = lines[i][at];
        }
        free(line);
    }
}

TEST(lines_of_both_kinds_come_back_whole_wherever_a_block_ends)
{
    struct buffer text = {0};
    struct error error;
    for (int i = 0; i < 3000; i++)
        buffer_printf(&text, "{\"name\":\"t%d%s\",\"status\":\"passed\",\"microseconds\":%d}\n", i,
                      i % 7 ? "" : "\\\"", i);
    check_and_free(reread(text.data, text.length, &error), text.data);
    check_and_free(reread(text.data, text.length - 1, &error), text.data);
    buffer_free(&text);
}

TEST(a_plain_line_is_refused_if_it_is_too_long)
{
    for (int extra = 0; extra <= 100000; extra += 100000) {
        struct error error;
        char *line = mem_printf("{\"name\":\"%*s\",\"status\":\"passed\"}\n",
                                (int)JSON_LINE_LIMIT + extra, "");
        assert_null(reread(line, strlen(line), &error));
        check_contains(error.message, "longer than");
        free(line);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_reads_the_same_whatever_byte_is_changed_or_cut_off),
        cmocka_unit_test(lines_of_both_kinds_come_back_whole_wherever_a_block_ends),
        cmocka_unit_test(a_plain_line_is_refused_if_it_is_too_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
