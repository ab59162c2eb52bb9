/* ci-farm diagnose finds the causes of the failures in one report or log. It needs no server. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/report/text/unwrap.h"
#include "common/triage/diagnosis.h"
#include "common/util/text.h"
#include "server/cli/commands/commands.h"
#include "server/cli/views/findings_view.h"

/*
 * Creates an unlinked temporary file that holds text, followed by the rest of the file `from`
 * unless that is -1. Returns its descriptor, or -1 on error.
 */
static int copy_to_temporary(const char *text, int from, struct error *error)
{
    char *path = path_temporary("ci-farm-diagnose-XXXXXX");
    int to = mkstemp(path);
    bool ok = to >= 0 && unlink(path) == 0 && file_write_all(to, text, strlen(text));
    char block[65536];
    for (ssize_t length; ok && from >= 0 && (length = read(from, block, sizeof(block))) != 0;)
        ok = length > 0 ? file_write_all(to, block, (size_t)length) : errno == EINTR;
    if (!ok || lseek(to, 0, SEEK_SET) < 0) {
        error_errno(error, "cannot copy it to %s", path);
        error_remedy(error, "set TMPDIR to a directory with free space");
        file_close(&to);
    }
    free(path);
    return to;
}

/* Opens the input as a seekable file, because it is read twice. Returns -1 on error. */
static int open_input(const char *path, struct error *error)
{
    if (file_is_dir(path)) {
        error_set(error, ERROR_INVALID, "it is a directory; name one report or log in it");
        return -1;
    }
    int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_errno(error, "cannot open it");
        error_remedy(error, "name a report or a log, or - for standard input");
    } else if (isatty(fd) || lseek(fd, 0, SEEK_CUR) != 0) {
        int pipe = fd;
        fd = copy_to_temporary("", pipe, error);
        close(pipe);
    }
    char *unwrapped = fd >= 0 ? unwrap_file(fd) : NULL;
    if (unwrapped) {
        close(fd);
        fd = copy_to_temporary(unwrapped, -1, error);
    }
    free(unwrapped);
    return fd;
}

static void print_json(struct cli *cli, const struct report *report, json_t *findings)
{
    struct counts counts = results_count(&report->results);
    json_t *json = json_object(), *tests = json_array();
    for (size_t i = 0; i < report->results.tests.count; i++) {
        const struct test_result *result = report->results.tests.items[i];
        json_t *test = json_object();
        json_set_text(test, "name", result->name);
        json_set_text(test, "status", TEST_STATUS_NAMES[result->status]);
        json_array_append_new(tests, test);
    }
    json_set_text(json, "format", report->format);
    json_set_bool(json, "complete", report->complete);
    json_set_text(json, "note", report->incomplete_reason);
    if (report->unrun)
        json_set_int(json, "never_ran", report->unrun);
    json_object_set_new(json, "counts", counts_to_json(&counts));
    json_object_set_new(json, "tests", tests);
    json_object_set(json, "findings", findings);
    cli_print_json(cli, json);
    json_decref(json);
}

static void add_counts(const struct report *report, struct buffer *out, bool colour)
{
    struct counts counts = results_count(&report->results);
    const int64_t numbers[] = {counts.passed, counts.failed, counts.crashed, counts.skipped,
                               counts.flaky};
    struct buffer list = {0};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (numbers[i]) {
            buffer_separate(&list, ", ");
            buffer_printf(&list, "%" PRId64 " %s", numbers[i], TEST_STATUS_NAMES[i]);
        }
    }
    buffer_printf(out, "%s (%s)\n", list.length ? list.data : "No tests", report->format);
    buffer_free(&list);

    if (!report->complete) {
        style_add(out, colour, STYLE_WARNING, "Incomplete");
        buffer_add(out, report->incomplete_reason ? ": " : "");
        style_add(out, false, STYLE_PLAIN,
                  report->incomplete_reason ? report->incomplete_reason : "");
        buffer_add(out, ".\n");
    }
    if (report->unrun)
        buffer_printf(out, "At least %" PRId64 " test%s never ran.\n", report->unrun,
                      text_plural(report->unrun));
    if (counts.skipped && !counts.passed && !counts.failed && !counts.crashed) {
        style_add(out, colour, STYLE_WARNING, "Every test was skipped, so nothing was tested.");
        buffer_add_char(out, '\n');
    }
}

static void print_text(const struct report *report, const json_t *findings)
{
    struct buffer out = {0};
    bool colour = stream_has_colour(stdout);
    if (report->format)
        add_counts(report, &out, colour);
    else
        buffer_add(&out, "No test runner is recognised, so there are no counts.\n");
    buffer_add(&out, json_array_size(findings) ? "\n" : "No findings.\n");
    findings_view(findings, FINDINGS_FULL, &out, colour);
    fputs(out.data, stdout);
    buffer_free(&out);
}

static int run_diagnose(struct cli *cli)
{
    const char *path = cli->arguments.positional.items[0];
    struct report report = {0};
    json_t *findings = NULL;
    int fd = open_input(path, &cli->error);
    if (fd >= 0 && report_read(fd, &report, &cli->error) &&
        (lseek(fd, 0, SEEK_SET) == 0 || error_errno(&cli->error, "cannot read it again")))
        findings = diagnosis_findings(&report, fd, &cli->error);

    if (!findings) {
        error_prefix(&cli->error, "%s", text_equal(path, "-") ? "standard input" : path);
        cli->error.code = ERROR_INVALID;
    } else if (cli->arguments.json) {
        print_json(cli, &report, findings);
    } else {
        print_text(&report, findings);
    }
    int status = findings ? EXIT_PASSED : COMMAND_FAILED;
    json_decref(findings);
    report_free(&report);
    file_close(&fd);
    return status;
}

const struct command DIAGNOSE_COMMAND = {
    "diagnose",
    "find why the tests in a report or log failed",
    {PROGRAM " diagnose", "[--json] FILE",
     "Reads a test report, a console log or an excerpt of one, and groups its\n"
     "failures by cause. It needs no server. FILE may be - for standard input.",
     .takes_json = true},
    1,
    run_diagnose,
};
