/* Fuzzes the report readers and triage with what jobs print and write. */
#include <unistd.h>

#include "common/report/reconcile.h"
#include "common/report/report_reader.h"
#include "common/report/text/log_lines.h"
#include "common/report/text/unwrap.h"
#include "common/triage/diagnosis.h"
#include "common/triage/triage.h"
#include "server/cli/views/findings_view.h"
#include "tests/fuzz/fuzz.h"

static bool read_output(const char *command, struct input input, struct report *report)
{
    struct error error = {0};
    int fd = fuzz_file(input);
    bool ok = fuzz_accepted(report_read_output(fd, command, report, &error), &error);
    close(fd);
    return ok;
}

static bool read_report(struct input input, struct report *report)
{
    return read_output(NULL, input, report);
}

static void check_output(const char *command, struct input input)
{
    struct report report;
    if (read_output(command, input, &report)) {
        REQUIRE(report.format ? report.complete == !report.incomplete_reason
                              : !report.results.tests.count);
        REQUIRE(!report.complete ||
                (report.format && !results_first_unfinished_name(&report.results)));
        fuzz_check_results(&report.results);
    }
    report_free(&report);
}

static void fuzz_report(struct input input)
{
    check_output(NULL, input);
}

/* The input is a command line and then its output. */
static void fuzz_command(struct input input)
{
    const char *command = fuzz_line(&input);
    check_output(command, input);
}

static int64_t count_failing(const struct results *results)
{
    struct counts counts = results_count(results);
    return counts.failed + counts.crashed;
}

/* The input is a report, a form feed and a console log. The console must never remove a failure. */
static void fuzz_reconcile(struct input input)
{
    size_t first = strcspn(input.text, "\f");
    size_t second = first + (first < input.length);
    struct report report = {0}, console = {0};
    if (read_report((struct input){input.text, first}, &report) &&
        read_report((struct input){input.text + second, input.length - second}, &console)) {
        int64_t failing = count_failing(&report.results);
        reconcile(&report.results, report.complete, &console);
        REQUIRE(count_failing(&report.results) >= failing);
        fuzz_check_results(&report.results);
    }
    report_free(&report);
    report_free(&console);
}

static void fuzz_lines(struct input input)
{
    struct text_source source = {.fd = fuzz_file(input)};
    struct log_lines lines = {&source};
    struct error error;
    for (struct line line; log_lines_next(&lines, &line);) {
        REQUIRE(strlen(line.text) == line.length && text_is_utf8(line.text, line.length));
        REQUIRE(line.body >= line.text && line.body <= line.text + line.length);
        REQUIRE(!strchr(line.text, '\n'));
    }
    log_lines_free(&lines);
    close(source.fd);
    REQUIRE(text_source_close(&source, &error));
    free(unwrap_text(input.text));
}

static void check_triage(const struct triage *triage, void *context)
{
    (void)context;
    REQUIRE(triage->signature > 0 && triage->kind <= TRIAGE_NO_DEVICE_SKIP);
    REQUIRE(strlen(triage->signature_text) < sizeof(triage->signature_text));
    REQUIRE(strlen(triage->sentence) < sizeof(triage->sentence));
    REQUIRE(strlen(triage->evidence) < sizeof(triage->evidence) && !strchr(triage->evidence, '\n'));
    REQUIRE(triage->drift.absolute == -1 || triage->drift.absolute >= 0);
    REQUIRE(triage->drift.relative == -1 || triage->drift.relative >= 0);
}

/* The input's first line is the message, and the rest is the detail. */
static void fuzz_triage(struct input input)
{
    triage_log_text(input.text, check_triage, NULL);
    struct test_result result = {"test", input.length % 4 ? TEST_FAILED : TEST_CRASHED};
    struct triage triage;
    result.message = (char *)fuzz_line(&input);
    result.detail = (char *)input.text;
    triage_result(&result, &triage);
    check_triage(&triage, NULL);
    triage_skip_lacks_device(result.message);
}

/* Does what `ci-farm diagnose` does. No escape code from the log may reach the terminal. */
static void fuzz_diagnosis(struct input input)
{
    struct report report;
    if (read_report(input, &report)) {
        struct error error;
        struct buffer shown = {0};
        int fd = fuzz_file(input);
        json_t *findings = diagnosis_findings(&report, fd, &error);
        REQUIRE(json_is_array(findings));
        findings_view(findings, FINDINGS_FULL, &shown, false);
        REQUIRE(!strchr(buffer_text(&shown), '\x1b'));
        REQUIRE(text_is_utf8(buffer_text(&shown), shown.length));
        buffer_free(&shown);
        json_decref(findings);
        close(fd);
    }
    report_free(&report);
}

const struct target REPORT_TARGETS[] = {
    {"console", fuzz_report},      {"junit", fuzz_report},        {"command", fuzz_command},
    {"reconcile", fuzz_reconcile}, {"lines", fuzz_lines},         {"triage", fuzz_triage},
    {"arrays", fuzz_triage},       {"diagnosis", fuzz_diagnosis}, {0},
};
