#include "common/triage/diagnosis.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/report/text/log_lines.h"
#include "common/report/text/report_text.h"
#include "common/triage/describe.h"
#include "common/triage/exception_blocks.h"
#include "common/triage/findings.h"
#include "common/util/text.h"

/* These limits bound the memory used for a large log in which no runner is recognised. */
#define PENDING_LIMIT 256
#define UNATTRIBUTED_CAUSE_LIMIT 200
#define UNATTRIBUTED_NAME_LIMIT 20000
#define SANITIZER_ERROR_LIMIT 50

/* A cause that was found in the log, and the test under whose heading it appears, if any. */
struct log_cause {
    struct triage triage;
    char *test;
};

/* The failed test that has a given short name. */
struct failed_test {
    const struct test_result *result; /* NULL if several tests share the name */
    bool has_log_cause;
};

struct diagnosis {
    struct map failed;         /* short name -> struct failed_test */
    struct map section_causes; /* full test name -> struct triage from its section of the log */
    struct map seen;           /* the short names of the sections seen so far */
    struct vec pending;        /* struct log_cause; dropped if a passing test printed them */
    struct vec unattributed;   /* struct log_cause that match no failed test */
    struct map unattributed_signatures;
    const char *test; /* the heading of the current block */
    struct findings findings;
    bool has_reasons; /* some failed result has a message or a detail */
};

/* Returns the last part of a test's name, on which reports and log headings agree. The caller frees
 * it. */
static char *short_name(const char *name)
{
    size_t length = strcspn(name, "[ ");
    const char *start = name + length;
    length -= length > 3 && strncmp(start - 3, ".py", 3) == 0 ? 3 : 0;
    for (start = name + length; start > name && !strchr(".:", start[-1]);)
        start--;
    return mem_strndup(start,
                       name[length] == '[' ? strlen(start) : length - (size_t)(start - name));
}

static bool has_text(const struct test_result *result)
{
    return result->message || result->detail;
}

static bool is_unknown(const struct triage *triage)
{
    return triage->kind == TRIAGE_OTHER && !triage->merges_into && !triage->next;
}

static void index_failures(struct diagnosis *diagnosis, const struct results *results)
{
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *result = results->tests.items[i];
        if (result->status == TEST_PASSED || result->status == TEST_SKIPPED)
            continue;
        diagnosis->has_reasons |= has_text(result);
        char *key = short_name(result->name);
        struct failed_test *failed_test = map_get(&diagnosis->failed, key);
        if (failed_test) {
            failed_test->result = NULL;
        } else {
            failed_test = mem_alloc(sizeof(*failed_test));
            failed_test->result = result;
            map_put(&diagnosis->failed, key, failed_test);
        }
        free(key);
    }
}

static bool is_informative(const struct triage *triage)
{
    return triage->kind != TRIAGE_OTHER && !triage->merges_into;
}

/* Records the cause from a failed test's section of the log. It may be more specific than the
 * test's result, whose text was truncated and was read line by line. */
static void set_section_cause(struct diagnosis *diagnosis, struct failed_test *failed_test,
                              const struct triage *triage)
{
    if (!failed_test->result || failed_test->has_log_cause ||
        (is_unknown(triage) && has_text(failed_test->result)))
        return;
    struct triage *copy = mem_alloc(sizeof(*copy));
    *copy = *triage;
    map_put(&diagnosis->section_causes, failed_test->result->name, copy);
    failed_test->has_log_cause = true;
}

static void free_log_cause(struct log_cause *log_cause)
{
    free(log_cause->test);
    free(log_cause);
}

static void keep_unattributed(struct diagnosis *diagnosis, struct log_cause *log_cause)
{
    struct map *signatures = &diagnosis->unattributed_signatures;
    bool is_known = map_get_id(signatures, log_cause->triage.signature) != NULL;
    bool has_room =
        is_known
            ? log_cause->test && diagnosis->unattributed.count < UNATTRIBUTED_NAME_LIMIT
            : signatures->count < UNATTRIBUTED_CAUSE_LIMIT || is_informative(&log_cause->triage);
    if (has_room &&
        diagnosis->unattributed.count < UNATTRIBUTED_NAME_LIMIT + UNATTRIBUTED_CAUSE_LIMIT) {
        map_put_id(signatures, log_cause->triage.signature, signatures);
        vec_push(&diagnosis->unattributed, log_cause);
    } else {
        free_log_cause(log_cause);
    }
}

static void on_boundary(enum test_boundary boundary, void *context)
{
    struct diagnosis *diagnosis = context;
    for (size_t i = 0; i < diagnosis->pending.count; i++) {
        struct log_cause *log_cause = diagnosis->pending.items[i];
        /* These causes end a program, so a later pass must have come from another program. */
        bool is_fatal = log_cause->triage.kind == TRIAGE_CRASH ||
                        log_cause->triage.kind == TRIAGE_MISSING_MODULE;
        if (boundary == BOUNDARY_NOT_PASSED || (boundary == BOUNDARY_MAYBE_PASSED && is_fatal))
            keep_unattributed(diagnosis, log_cause);
        else
            free_log_cause(log_cause);
    }
    diagnosis->pending.count = 0;
}

static struct log_cause *new_log_cause(const struct triage *triage, const char *test)
{
    struct log_cause *log_cause = mem_alloc(sizeof(*log_cause));
    *log_cause = (struct log_cause){*triage, mem_strdup(test)};
    return log_cause;
}

static void on_found(const struct triage *triage, void *context)
{
    struct diagnosis *diagnosis = context;
    char *key = diagnosis->test ? short_name(diagnosis->test) : NULL;
    struct failed_test *failed_test = key ? map_get(&diagnosis->failed, key) : NULL;
    free(key);
    if (failed_test) {
        set_section_cause(diagnosis, failed_test, triage);
        return;
    }
    /* If the runner explains its failures, an unknown exception usually comes from a wrapper. */
    if (is_unknown(triage) && diagnosis->has_reasons)
        return;
    if (diagnosis->pending.count == PENDING_LIMIT)
        on_boundary(BOUNDARY_NOT_PASSED, diagnosis);
    vec_push(&diagnosis->pending, new_log_cause(triage, diagnosis->test));
}

static void on_block(const char *test, const char *text, void *context)
{
    struct diagnosis *diagnosis = context;
    char *key = test ? short_name(test) : NULL;
    /* A line of the short summary only repeats what the test's section said. */
    bool is_repeat = key && strstr(test, ".py") && map_get(&diagnosis->seen, key);
    if (key && diagnosis->seen.count < UNATTRIBUTED_NAME_LIMIT)
        map_put(&diagnosis->seen, key, diagnosis);
    free(key);
    diagnosis->test = test;
    if (!is_repeat)
        triage_log_text(text, on_found, diagnosis);
}

static void on_skip(const char *test, const char *reason, void *context)
{
    if (!triage_skip_lacks_device(reason))
        return;
    struct triage triage;
    triage_result(&(struct test_result){.status = TEST_SKIPPED, .message = (char *)reason},
                  &triage);
    keep_unattributed(context, new_log_cause(&triage, test));
}

static bool read_log(struct diagnosis *diagnosis, int fd, struct error *error)
{
    struct exception_blocks blocks = {{on_block, on_boundary, on_skip, diagnosis}};
    struct text_source source = {.fd = fd};
    struct log_lines lines = {&source};
    for (struct line line; log_lines_next(&lines, &line);)
        exception_blocks_add(&blocks, line.text);
    exception_blocks_finish(&blocks);
    log_lines_free(&lines);
    return text_source_close(&source, error);
}

static void on_result(const struct test_result *result, const struct triage *triage,
                      const struct test_result *cause, void *context)
{
    struct diagnosis *diagnosis = context;
    if (result->status == TEST_FLAKY)
        return;
    const struct triage *section_cause = map_get(&diagnosis->section_causes, result->name);
    if (section_cause && !is_informative(triage) &&
        (is_informative(section_cause) || !triage->merges_into))
        triage = section_cause;
    findings_visit(result, triage, cause, &diagnosis->findings);
}

static void scan_text(const char *bytes, size_t length, void *context)
{
    sanitizer_scan_write(context, bytes, length);
}

/* Unlike other text, a sanitizer's report counts even if the test that printed it passed. */
static bool add_sanitizer_errors(struct findings *findings, int fd, off_t start,
                                 struct error *error)
{
    struct sanitizer_scan scan = {.further_errors = SANITIZER_ERROR_LIMIT - 1};
    bool ok = lseek(fd, start, SEEK_SET) == start ? report_text_read(fd, scan_text, &scan, error)
                                                  : error_errno(error, "cannot read it again");
    sanitizer_scan_finish(&scan);
    for (size_t i = 0; i < scan.errors.count; i++) {
        struct triage triage;
        describe_sanitizer_error(&triage, scan.errors.items[i]);
        findings_add(findings, &triage, NULL);
    }
    sanitizer_scan_free(&scan);
    return ok;
}

json_t *diagnosis_findings(const struct report *report, int fd, struct error *error)
{
    struct diagnosis diagnosis = {0};
    off_t start = lseek(fd, 0, SEEK_CUR);
    index_failures(&diagnosis, &report->results);
    bool ok = text_equal(report->format, FORMAT_JUNIT) || read_log(&diagnosis, fd, error);
    triage_results(&report->results, report->process_per_test, on_result, &diagnosis);

    /* If the results name the tests with this cause, a heading would list one of them twice. */
    for (size_t i = 0; i < diagnosis.unattributed.count; i++) {
        struct log_cause *log_cause = diagnosis.unattributed.items[i];
        if (findings_have_signature(&diagnosis.findings, log_cause->triage.signature))
            mem_replace(&log_cause->test, NULL);
    }
    bool has_skips = findings_have_kind(&diagnosis.findings, TRIAGE_NO_DEVICE_SKIP);
    for (size_t i = 0; i < diagnosis.unattributed.count; i++) {
        struct log_cause *log_cause = diagnosis.unattributed.items[i];
        if (!has_skips || log_cause->triage.kind != TRIAGE_NO_DEVICE_SKIP)
            findings_add(&diagnosis.findings, &log_cause->triage, log_cause->test);
        free_log_cause(log_cause);
    }
    ok = ok && add_sanitizer_errors(&diagnosis.findings, fd, start, error);
    json_t *json = ok ? findings_to_json(&diagnosis.findings) : NULL;

    findings_free(&diagnosis.findings);
    vec_free(&diagnosis.pending);
    vec_free(&diagnosis.unattributed);
    map_free(&diagnosis.unattributed_signatures, NULL);
    map_free(&diagnosis.seen, NULL);
    map_free(&diagnosis.section_causes, free);
    map_free(&diagnosis.failed, free);
    return json;
}
