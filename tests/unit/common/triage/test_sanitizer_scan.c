/* Tests that sanitizer reports are found after any prefix, however the stream is split. */
#include <unistd.h>

#include "common/report/text/report_text.h"
#include "common/triage/sanitizers/sanitizer_scan.h"
#include "common/triage/triage.h"
#include "common/util/text.h"
#include "tests/unit/check.h"

#define UBSAN "sum.c:3:9: runtime error: division by zero"

static const struct sample {
    const char *name;
    const char *error; /* the start of "TOOL: MESSAGE", or "" for none */
    enum triage_kind kind;
} SAMPLES[] = {
    {"memcheck", "compute-sanitizer: Invalid __global__ read", TRIAGE_DEVICE_FAULT},
    {"racecheck", "compute-sanitizer: Race reported", TRIAGE_DEVICE_FAULT},
    {"initcheck", "compute-sanitizer: Uninitialized __global__", TRIAGE_DEVICE_FAULT},
    {"synccheck", "compute-sanitizer: Barrier error", TRIAGE_DEVICE_FAULT},
    {"oclgrind-api", "Oclgrind: Oclgrind - OpenCL runtime error", TRIAGE_DEVICE_FAULT},
    {"oclgrind-barrier", "Oclgrind: Work-group divergence", TRIAGE_DEVICE_FAULT},
    {"oclgrind-bounds", "Oclgrind: Invalid write of size 4", TRIAGE_DEVICE_FAULT},
    {"oclgrind-race", "Oclgrind: Write-write data race", TRIAGE_DEVICE_FAULT},
    {"oclgrind-read-only", "Oclgrind: Invalid write to read-only", TRIAGE_DEVICE_FAULT},
    {"oclgrind-uninitialized", "Oclgrind: Uninitialized value", TRIAGE_DEVICE_FAULT},
    {"vulkan", "Vulkan validation: [ VUID-VkBufferCreateInfo-size", TRIAGE_DEVICE_FAULT},
    {"asan", "ASan: heap-buffer-overflow", TRIAGE_CRASH},
    {"lsan", "LSan: detected memory leaks", TRIAGE_CRASH},
    {"msan", "MSan: use-of-uninitialized-value", TRIAGE_CRASH},
    {"tsan", "TSan: data race", TRIAGE_CRASH},
    {"ubsan-clang", "UBSan: shift exponent 42", TRIAGE_CRASH},
    {"ubsan-colour", "UBSan: signed integer overflow", TRIAGE_CRASH},
    {"ubsan-ctest-verbose", "UBSan: signed integer overflow", TRIAGE_CRASH},
    {"ubsan-gcc", "UBSan: signed integer overflow", TRIAGE_CRASH},
    {"valgrind", "Valgrind: Invalid write of size 1", TRIAGE_CRASH},
    {"valgrind-leak", "Valgrind: 8 bytes in 1 blocks are definitely lost", TRIAGE_CRASH},
    {"valgrind-quiet", "Valgrind: Conditional jump", TRIAGE_CRASH},
    {"helgrind", "Valgrind: Possible data race", TRIAGE_CRASH},
    {"drd", "Valgrind: Conflicting load", TRIAGE_CRASH},
    {"valgrind-xml", "Valgrind: Invalid write of size 1", TRIAGE_CRASH},
    {"valgrind-xml-leak", "Valgrind: 8 bytes in 1 blocks are definitely lost", TRIAGE_CRASH},
    {"ctest-memcheck", "CTest MemCheck: IPW - 1", TRIAGE_CRASH},
    {"clean-ctest-reachable", ""},
    {"clean-valgrind-xml-reachable", ""},
    {"clean-mentions", ""},
    {"clean-racecheck-warning", ""},
    {"clean-valgrind", ""},
    {"clean-valgrind-tolerated-leak", ""},
};

static char *read_sample(const struct sample *sample)
{
    char *path = mem_printf("tests/fixtures/sanitizers/%s.log", sample->name);
    char *text = scratch_read(path);
    free(path);
    return text;
}

/* Ends and frees the scan, and returns "TOOL: MESSAGE" for each error, one on a line. */
static char *take_errors(struct sanitizer_scan *scan)
{
    struct buffer list = {0};
    sanitizer_scan_finish(scan);
    for (size_t i = 0; i < scan->errors.count; i++) {
        const struct sanitizer_error *error = scan->errors.items[i];
        buffer_separate(&list, "\n");
        buffer_printf(&list, "%s: %s", error->tool, error->message);
    }
    sanitizer_scan_free(scan);
    return buffer_take(&list);
}

static char *errors_in(const char *text)
{
    struct sanitizer_scan scan = {.further_errors = 10};
    sanitizer_scan_write(&scan, text, strlen(text));
    return take_errors(&scan);
}

static unsigned next_random(unsigned *seed, unsigned limit)
{
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 16) % limit;
}

TEST(each_report_is_found_behind_any_prefix_and_in_any_pieces)
{
    static const char *const prefixes[] = {
        "", "12: ", "[1,0]<stderr>:", "[rank1]: ", "2026-01-02T03:04:05.678Z ", "\x1b[31m", "..s.",
    };
    unsigned seed = 1;
    for (size_t round = 0; round < 40 * ARRAY_SIZE(SAMPLES); round++) {
        const struct sample *sample = &SAMPLES[round % ARRAY_SIZE(SAMPLES)];
        const char *prefix = prefixes[next_random(&seed, ARRAY_SIZE(prefixes))];
        const char *line_break = next_random(&seed, 2) ? "\n" : "\r\n";
        struct buffer log = {0};
        for (unsigned lines = next_random(&seed, 5); lines; lines--)
            buffer_printf(&log, "%*s\n", (int)next_random(&seed, 20000), "step");
        char *text = read_sample(sample);
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            buffer_printf(&log, "%s%s%s", prefix, line, line_break);

        struct sanitizer_scan scan = {0};
        for (size_t at = 0, size; at < log.length; at += size) {
            size = 1 + next_random(&seed, round % 3 ? 50 : 30000) % (log.length - at);
            sanitizer_scan_write(&scan, log.data + at, size);
        }
        char *found = take_errors(&scan);
        if (*sample->error ? !text_starts_with(found, sample->error) : *found != '\0')
            fail_msg("%s behind '%s' gave '%s'", sample->name, prefix, found);
        free(found);
        free(text);
        buffer_free(&log);
    }
}

TEST(the_report_alone_gives_the_kind_of_finding)
{
    for (const struct sample *sample = SAMPLES; *sample->error; sample++) {
        char *text = read_sample(sample);
        struct sanitizer_scan scan = {0};
        struct triage triage;
        sanitizer_scan_write(&scan, text, strlen(text));
        char *report = sanitizer_scan_finish(&scan)->report.data;
        triage_result(&(struct test_result){"", TEST_FAILED, -1, .detail = report}, &triage);
        if (triage.kind != sample->kind || triage.merges_into || !*triage.evidence)
            fail_msg("%s gave '%s'", sample->name, triage.sentence);
        sanitizer_scan_free(&scan);
        free(text);
    }
}

TEST(a_summary_counts_only_if_no_error_of_its_tool_was_found)
{
    check_and_free(errors_in("========= Unused memory\n========= ERROR SUMMARY: 20 errors"),
                   "compute-sanitizer: ERROR SUMMARY: 20 errors");
    check_and_free(errors_in("==7== ERROR SUMMARY: 1 errors from 1 contexts\n"
                             "==8== ERROR SUMMARY: 0 errors from 0 contexts\n"),
                   "Valgrind: ERROR SUMMARY: 1 errors from 1 contexts");
    check_and_free(errors_in("==7==ERROR: LeakSanitizer: detected memory leaks\n"
                             "SUMMARY: AddressSanitizer: 8 byte(s) leaked in 1 allocation(s).\n"),
                   "LSan: detected memory leaks");
}

TEST(only_a_clean_summary_of_the_same_process_drops_a_leak)
{
    check_and_free(errors_in("==7== 8 bytes in 1 blocks are definitely lost in loss record 1 of 1\n"
                             "==8== ERROR SUMMARY: 0 errors from 0 contexts\n"),
                   "Valgrind: 8 bytes in 1 blocks are definitely lost in loss record 1 of 1");
}

TEST(errors_that_differ_only_in_numbers_are_listed_once)
{
    check_and_free(errors_in("==7== Invalid read of size 4\n==9== Invalid read of size 16\n" UBSAN),
                   "Valgrind: Invalid read of size 4\nUBSan: division by zero");
}

TEST(a_report_is_found_anywhere_in_a_long_line)
{
    for (int before = 8000; before < 8300; before += 7) {
        char *text = mem_printf("%*s" UBSAN "%9000s", before, "", "");
        char *found = errors_in(text);
        check_contains(found, "UBSan: d");
        free(found);
        free(text);
    }
}

static void collect(const char *bytes, size_t length, void *context)
{
    buffer_append(context, bytes, length);
}

TEST(xml_gives_its_text_wherever_a_read_ends)
{
    for (int padding = 65440; padding < 65540; padding++) {
        char *xml = mem_printf("<testsuite%*s><a name='" UBSAN "'>&lt;x&#10;&#x41;&#233;&"
                               "<![CDATA[<b>&amp;]]]></a>",
                               padding, "");
        struct buffer text = {0};
        int fd = scratch_file(xml, strlen(xml));
        assert_true(report_text_read(fd, collect, &text, &(struct error){0}));
        check_and_free(buffer_take(&text), "\n\n<x\nA&#233;&<b>&amp;]\n");
        close(fd);
        free(xml);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_report_is_found_behind_any_prefix_and_in_any_pieces),
        cmocka_unit_test(the_report_alone_gives_the_kind_of_finding),
        cmocka_unit_test(a_summary_counts_only_if_no_error_of_its_tool_was_found),
        cmocka_unit_test(only_a_clean_summary_of_the_same_process_drops_a_leak),
        cmocka_unit_test(errors_that_differ_only_in_numbers_are_listed_once),
        cmocka_unit_test(a_report_is_found_anywhere_in_a_long_line),
        cmocka_unit_test(xml_gives_its_text_wherever_a_read_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
