#include "common/report/formats/junit.h"

#include <expat.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/report/crash.h"
#include "common/report/formats/gtest_skip.h"
#include "common/report/formats/junit_duplicates.h"
#include "common/report/test_output.h"
#include "common/report/text/scan.h"
#include "common/report/text/xml_repair.h"
#include "common/util/text.h"

#define DEPTH_LIMIT 200
#define ROOT_ELEMENT "ci-farm-report"
/* These are the exit statuses of Catch2 when no test runs. */
#define CATCH2_NO_TESTS 2
#define CATCH2_ALL_SKIPPED 4

/* A testsuite or testsuites element. */
struct suite {
    char *name;
    int depth;
    struct junit_totals totals;
    int64_t declared_skips;
    bool is_catch2;
    bool has_started, never_started; /* from its timestamp; both are false if it has none */
    size_t failures_before;          /* junit.failures when the suite opened */
};

struct test_case {
    char *name;
    char *file;
    int64_t microseconds;
    int depth;
    bool interrupted;
    bool unnamed, failed, skipped, flaky, todo;
    bool is_crash, is_retry, is_from_ctest;
    bool never_started; /* GoogleTest lists such a test anyway */
    char *message;
    struct excerpt trace;
    struct excerpt output;
};

struct junit {
    XML_Parser parser;
    struct xml_repair repair;
    struct buffer repaired;
    struct report *report;
    const char *rejection;
    int depth;
    struct suite suites[DEPTH_LIMIT]; /* the open suites, outermost first */
    size_t suite_count;
    size_t failures;         /* the cases so far that have a failure, including flaky ones */
    bool has_shared_process; /* some case was not written by CTest */
    struct map files;        /* test name -> the file of the first case with that name */
    struct strings paths;    /* owns the values in `files` */
    struct junit_duplicates duplicates;
    struct vec interrupted;  /* the results in this suite that pytest left unnamed */
    struct test_case test;   /* the open case; its name is NULL if none is open */
    struct excerpt *capture; /* receives character data; may be NULL */
};

int64_t junit_parse_time(const char *text)
{
    if (!text)
        return -1;
    /* A comma is a thousands separator if a point follows it, and the decimal mark otherwise. */
    const char *comma = strrchr(text, ',');
    bool decimal_comma = comma && !strchr(comma, '.');
    char number[64];
    size_t length = 0;
    for (; *text && length + 1 < sizeof(number); text++) {
        if (text == comma && decimal_comma)
            number[length++] = '.';
        else if (*text != ',' && *text != ' ' && !(*text == '.' && decimal_comma))
            number[length++] = *text;
    }
    number[length] = '\0';

    char *unit;
    double value = strtod(number, &unit);
    double scale = text_equal(unit, "ms") ? 1e3 : !*unit || *unit == 's' ? 1e6 : -1;
    bool valid = unit != number && scale > 0 && value >= 0 && value < 1e9;
    return valid ? (int64_t)(value * scale + 0.5) : -1;
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2) {
        if (strcasecmp(attributes[0], name) == 0)
            return attributes[1];
    }
    return NULL;
}

static int64_t count_attribute(const char **attributes, const char *name)
{
    int64_t count = 0;
    scan_number(attribute(attributes, name), "%d", &count);
    return count;
}

/* Compares without regard to letter case. `text` may be NULL. */
static bool is_word(const char *text, const char *word)
{
    return text && strcasecmp(text, word) == 0;
}

/* `words` ends with NULL. */
static bool is_any_word(const char *text, const char *const *words)
{
    while (*words && !is_word(text, *words))
        words++;
    return *words != NULL;
}

static bool is_failure_element(const char *element)
{
    static const char *const names[] = {"failure",    "error",     "failed", "fail",    "fatal",
                                        "fatalError", "exception", "crash",  "crashed", NULL};
    return is_any_word(element, names);
}

/* GoogleTest gives time 0, in the local time zone, to a suite or test that never started. */
static bool is_epoch(const char *timestamp)
{
    return scan(timestamp, "1970-01-01T") || scan(timestamp, "1969-12-31T");
}

static char *qualified_name(const struct junit *junit, const char *class, const char *name)
{
    /* Runners use these when there is no real suite name. They would only lengthen every name. */
    static const char *const placeholders[] = {"", "pytest", "(empty)", "NonTestSuiteFailure",
                                               NULL};
    struct buffer full = {0};
    size_t count = junit->suite_count;
    for (size_t i = 0; i <= count; i++) {
        const char *part = i < count ? junit->suites[i].name : class;
        const char *next = i + 1 < count ? junit->suites[i + 1].name : i < count ? class : name;
        if (text_index(placeholders, part) < 0 && !text_equal(part, next)) {
            buffer_add(&full, part);
            buffer_add(&full, "::");
        }
    }
    buffer_add(&full, name);
    return buffer_take(&full);
}

/* Returns whether CTest wrote the case. GoogleTest also writes `status`, but it adds `result` and
 * uses the suite as the class name. */
static bool is_ctest_case(const char **attributes)
{
    static const char *const statuses[] = {"run", "fail", "notrun", "disabled", NULL};
    return text_index(statuses, attribute(attributes, "status")) >= 0 &&
           !attribute(attributes, "result") &&
           text_equal(attribute(attributes, "name"), attribute(attributes, "classname"));
}

/* Returns whether a status or result attribute means failure, in any letter case or word form. */
static bool is_failing_word(const char *word)
{
    static const char *const stems[] = {"fail",  "err",   "crash",  "timeout", "timed",    "abort",
                                        "fatal", "broke", "killed", "segf",    "exception"};
    for (size_t i = 0; word && i < ARRAY_SIZE(stems); i++) {
        if (strncasecmp(word, stems[i], strlen(stems[i])) == 0)
            return true;
    }
    return false;
}

/* After a crash, Catch2 2 omits the suite's name. Each class name starts with it. */
static void restore_suite_name(struct junit *junit, const char *class)
{
    struct suite *suite = junit->suite_count ? &junit->suites[junit->suite_count - 1] : NULL;
    const char *dot = class ? strrchr(class, '.') : NULL;
    if (!suite || !suite->is_catch2 || *suite->name || !dot || dot - class > RESULT_NAME_LIMIT)
        return;
    free(suite->name);
    suite->name = mem_strndup(class, (size_t)(dot - class));
}

static bool is_later_attempt(const char **attributes)
{
    return count_attribute(attributes, "retry") || count_attribute(attributes, "rerun") ||
           count_attribute(attributes, "attempt") > 1;
}

static void open_case(struct junit *junit, const char **attributes)
{
    static const char *const not_run[] = {"notrun", "disabled", "skipped", "ignored", NULL};
    static const char *const crashed[] = {"crash", "crashed", "segfault", "killed", NULL};
    const char *name = attribute(attributes, "name");
    const char *class = attribute(attributes, "classname");
    const char *status = attribute(attributes, "status");
    const char *result = attribute(attributes, "result");
    const char *failure = attribute(attributes, "failure"); /* written by Node */
    char number[48];
    restore_suite_name(junit, class);
    /* GoogleTest writes a suite's own failure as a case with an empty name. */
    if (name && !*name && result)
        name = SUITE_FAILURE_NAME;
    bool unnamed = !name || !*name;
    if (unnamed)
        snprintf(number, sizeof(number), "unnamed test %zu",
                 junit->report->results.tests.count + 1);
    junit->test = (struct test_case){
        .name = qualified_name(junit, class ? class : "", unnamed ? number : name),
        .file = mem_strdup(attribute(attributes, "file")),
        .microseconds = junit_parse_time(attribute(attributes, "time")),
        .depth = junit->depth,
        /* pytest writes an interrupted test as a case that has only a time. */
        .interrupted = !name && junit->suite_count &&
                       text_equal(junit->suites[junit->suite_count - 1].name, "pytest"),
        .unnamed = unnamed,
        .failed = is_failing_word(status) || is_failing_word(result) ||
                  (failure && !is_any_word(failure, (const char *[]){"", "0", "false", NULL})),
        .skipped = is_any_word(status, not_run) || is_word(result, "skipped"),
        .is_crash = is_any_word(status, crashed) || is_any_word(result, crashed),
        .is_retry = is_later_attempt(attributes),
        .is_from_ctest = is_ctest_case(attributes),
        .never_started = junit->suite_count && junit->suites[0].has_started &&
                         text_equal(status, "run") && result &&
                         is_epoch(attribute(attributes, "timestamp")),
    };
}

static void open_child(struct junit *junit, const char *element, const char **attributes)
{
    /* CTest fails a test that it could not start, but reports it as skipped. */
    static const char *const not_started[] = {"Unable to find executable", "Required Files Missing",
                                              "Fixture dependency failed", NULL};
    struct test_case *test = &junit->test;
    const char *message = attribute(attributes, "message");
    const char *type = attribute(attributes, "type");
    bool skips = is_word(element, "skipped") || is_word(element, "skip");
    /* After a failure element, these only repeat it. */
    bool fails_again = is_word(element, "rerunFailure") || is_word(element, "rerunError");
    bool fails = is_failure_element(element) || (fails_again && !test->failed) ||
                 (skips && text_index(not_started, message) >= 0);
    bool flakes = is_word(element, "flakyFailure") || is_word(element, "flakyError");

    if ((fails || skips || flakes) && (!test->message || (fails && !test->failed)))
        mem_replace(&test->message, message && *message ? message : NULL);
    junit->report->failure_elements += fails;
    test->failed |= fails;
    test->skipped |= skips;
    test->flaky |= flakes;
    test->todo |=
        skips && (text_equal(type, "todo") || scan(message, "TEST_CASE tagged with !mayfail"));
    /* Criterion uses the type "crash", and cargo-nextest uses "test abort". */
    test->is_crash |= fails && (is_word(type, "crash") || scan(type, "test abort") ||
                                is_word(element, "crash") || is_word(element, "crashed"));

    if (fails || skips || flakes)
        junit->capture = &test->trace;
    else if (is_word(element, "system-out") || is_word(element, "system-err"))
        junit->capture = &test->output;
    if (junit->capture)
        excerpt_append(junit->capture, "\n", 1);
}

/* Restores the escape bytes in place, so that colour codes can be shown or stripped. */
static char *restore_escapes(char *text)
{
    char *to = strstr(text, XML_REPAIR_ESCAPE);
    for (const char *from = to; to && *from; to++) {
        bool escape = text_starts_with(from, XML_REPAIR_ESCAPE);
        *to = (char)(escape ? '\x1b' : *from);
        from += escape ? strlen(XML_REPAIR_ESCAPE) : 1;
    }
    if (to)
        *to = '\0';
    return text;
}

static enum test_status status_of(const struct test_case *test, bool closed)
{
    if (test->failed && !test->todo)
        return TEST_FAILED;
    if (test->skipped)
        return TEST_SKIPPED;
    if (!closed || test->interrupted)
        return TEST_CRASHED;
    return test->flaky ? TEST_FLAKY : TEST_PASSED;
}

static char *message_of(const struct test_case *test, enum test_status status)
{
    /* These messages add nothing to the status, so the trace or the output is preferred. */
    static const char *const generic_messages[] = {"Failed", "collection failure",
                                                   "collection skipped", NULL};
    const struct buffer *trace = &test->trace.text;
    const struct buffer *text = trace->length ? trace : &test->output.text;
    bool is_generic =
        text_index(generic_messages, test->message) >= 0 || scan(test->message, "SKIP_%w");
    if (test->message && !(is_generic && text->length))
        return text_trimmed(test->message, strlen(test->message));
    if (trace->length && !is_generic)
        return text_trimmed(trace->data, strcspn(trace->data, "\n"));
    struct test_output output = {0};
    test_output_add_text(&output, buffer_text(text));
    char *message = test_output_message(&output, status == TEST_CRASHED);
    test_output_free(&output);
    return message;
}

/* Cases that differ only in their file are two tests. The later one gets its file in its name. */
static void disambiguate_by_file(struct junit *junit, struct test_case *test)
{
    struct strings *paths = &junit->paths;
    const char *first = map_get(&junit->files, test->name);
    if (first && !text_equal(first, test->file)) {
        char *name = mem_printf("%s (%s)", test->name, test->file);
        free(test->name);
        test->name = name;
    } else if (!first) {
        if (!paths->count || !text_equal(paths->items[paths->count - 1], test->file))
            strings_add(paths, test->file);
        map_put(&junit->files, test->name, paths->items[paths->count - 1]);
    }
}

/* If GoogleTest's global environment skips, no test starts, but each is listed as completed. CTest
 * treats that program's exit status as a pass. Marks such a case as skipped. */
static void detect_environment_skip(struct test_case *test)
{
    if (test->failed || test->skipped)
        return;
    char *reason = test->never_started ? mem_strdup(GTEST_NEVER_STARTED)
                   : test->is_from_ctest
                       ? gtest_skip_environment_reason(buffer_text(&test->output.text))
                       : NULL;
    if (reason) {
        test->skipped = true;
        mem_replace(&test->message, reason);
    }
    free(reason);
}

/*
 * With --gtest_fail_fast, the tests after a failure are listed as skipped. So are the tests of a
 * suite whose set-up skips or fails, but that suite has started and none of its tests has failed.
 */
static bool follows_fail_fast_stop(const struct junit *junit, const struct test_case *test)
{
    if (!test->never_started || !test->skipped)
        return false;
    const struct suite *suite = &junit->suites[junit->suite_count - 1];
    return suite->never_started || junit->failures > suite->failures_before;
}

static void add_case(struct junit *junit, const struct test_result *result)
{
    struct results *results = &junit->report->results;
    /* Under pytest-rerunfailures, the interrupted cases were earlier attempts of this test. */
    if (result->notes.marks & MARK_CRASH) {
        results_remove(results, &junit->interrupted);
        junit->interrupted.count = 0;
    }
    junit_duplicates_add(&junit->duplicates, results, result, junit->test.is_retry);
    if (junit->test.interrupted && result->status == TEST_CRASHED)
        vec_push(&junit->interrupted, results->tests.items[results->tests.count - 1]);
}

static void close_case(struct junit *junit, bool closed)
{
    struct test_case *test = &junit->test;
    bool never_ran = follows_fail_fast_stop(junit, test);
    detect_environment_skip(test);
    if (test->file)
        disambiguate_by_file(junit, test);
    struct test_result result = {restore_escapes(test->name), status_of(test, closed),
                                 test->microseconds, .unnamed = test->unnamed};
    if (result.status != TEST_PASSED)
        result.message = restore_escapes(message_of(test, result.status));
    if (test_status_is_failing(result.status)) {
        size_t length = test->message ? strlen(test->message) : 0;
        if (!test->trace.text.length && length > RESULT_MESSAGE_LIMIT)
            excerpt_append(&test->trace, test->message, length);
        result.detail = restore_escapes(excerpt_detail(&test->trace, &test->output));
    }
    crash_mark(&result, test->is_from_ctest);
    if (test->is_crash && result.status == TEST_FAILED)
        result.notes.marks |= MARK_CRASH;
    if (never_ran)
        junit->report->unrun++;
    else
        add_case(junit, &result);
    junit->failures += test->failed || test->flaky;

    free(result.message);
    free(result.detail);
    free(test->name);
    free(test->file);
    free(test->message);
    excerpt_free(&test->trace);
    excerpt_free(&test->output);
    *test = (struct test_case){0};
    junit->capture = NULL;
}

static void open_suite(struct junit *junit, const char *name, const char **attributes)
{
    struct suite *suite = &junit->suites[junit->suite_count++];
    const char *timestamp = attribute(attributes, "timestamp");
    junit->interrupted.count = 0;
    *suite = (struct suite){
        .name = mem_strndup(name ? name : "",
                            name ? text_truncated_length(name, RESULT_NAME_LIMIT) : 0),
        .depth = junit->depth,
        .totals = {count_attribute(attributes, "tests"),
                   count_attribute(attributes, "failures") + count_attribute(attributes, "errors"),
                   junit->report->results.tests.count, junit->duplicates.duplicates.count},
        .declared_skips = count_attribute(attributes, "skipped"),
        /* Catch2 writes the placeholder "tbd" as the host name. */
        .is_catch2 = text_equal(attribute(attributes, "hostname"), "tbd"),
        .has_started = timestamp && !is_epoch(timestamp),
        .never_started = is_epoch(timestamp),
        .failures_before = junit->failures,
    };
    /* xmlrunner appends the time of the run, which would give the tests new names in every run. */
    char *dash = strrchr(suite->name, '-');
    if (scan(dash, "-%d$") && strlen(dash) == strlen("-20240101120000"))
        *dash = '\0';
}

/*
 * pytest lists a test as skipped if one of its subtests was skipped, but counts the other subtests
 * in the totals. If the totals include passes and every case is skipped, some case really passed.
 * The slowest case is assumed to be that one.
 */
static void find_passed_subtests(struct results *results, const struct suite *suite)
{
    if (!text_equal(suite->name, "pytest") || !suite->declared_skips ||
        suite->totals.tests <= suite->declared_skips + suite->totals.failures)
        return;
    struct test_result *slowest = NULL;
    for (size_t i = suite->totals.first_test; i < results->tests.count; i++) {
        struct test_result *test = results->tests.items[i];
        if (test->status != TEST_SKIPPED)
            return;
        if (!slowest || test->microseconds > slowest->microseconds)
            slowest = test;
    }
    if (slowest) {
        slowest->status = TEST_PASSED;
        test_result_set_text(slowest, NULL, NULL, &results->text_bytes);
    }
}

/* A suite's totals count attempts and subtests, so they may exceed the number of cases. If they
 * declare a failure that no case shows, a failed test is added for the suite. */
static void close_suite(struct junit *junit)
{
    struct suite *suite = &junit->suites[junit->suite_count - 1];
    struct report *report = junit->report;
    suite->totals.failing_cases = (int64_t)(junit->failures - suite->failures_before);
    junit_duplicates_resolve(&junit->duplicates, &report->results, &suite->totals);
    find_passed_subtests(&report->results, suite);
    if (suite->is_catch2)
        report->no_tests_exit_status = suite->declared_skips ? CATCH2_ALL_SKIPPED : CATCH2_NO_TESTS;
    if (suite->totals.failures && junit->failures == suite->failures_before) {
        open_case(junit, (const char *[]){"name", SUITE_FAILURE_NAME, "status", "fail", NULL});
        junit->test.message =
            mem_printf("The suite's totals declare %" PRId64 " failed, but no case in it fails.",
                       suite->totals.failures);
        close_case(junit, true);
    }
    free(suite->name);
    junit->suite_count--;
}

/* Returns the element's name without its namespace prefix. */
static const char *local_name(const char *element)
{
    const char *colon = strrchr(element, ':');
    return colon ? colon + 1 : element;
}

static void on_start(void *context, const char *element, const char **attributes)
{
    struct junit *junit = context;
    element = local_name(element);
    if (++junit->depth > DEPTH_LIMIT) {
        junit->rejection = "it passes the limit of 200 levels; nest its suites less deeply";
    } else if (junit->test.name) {
        /* A failure may be nested in a list, but markup in captured output is ignored. */
        if (junit->depth == junit->test.depth + 1 ||
            (!junit->capture && is_failure_element(element)))
            open_child(junit, element, attributes);
    } else if (is_word(element, "testcase")) {
        junit->has_shared_process = junit->has_shared_process || !is_ctest_case(attributes);
        open_case(junit, attributes);
    } else if (is_failure_element(element)) {
        /* A failure outside any case, such as a failed set-up, counts as one test of the suite. */
        open_case(junit, (const char *[]){"name", SUITE_FAILURE_NAME, NULL});
        open_child(junit, element, attributes);
    } else if (is_word(element, "testsuite")) {
        open_suite(junit, attribute(attributes, "name"), attributes);
    } else if (is_word(element, "testsuites")) {
        open_suite(junit, NULL, attributes);
    }
    if (junit->rejection)
        XML_StopParser(junit->parser, XML_FALSE);
}

static void on_end(void *context, const char *element)
{
    (void)element;
    struct junit *junit = context;
    int depth = junit->depth--;
    if (junit->test.name && depth == junit->test.depth)
        close_case(junit, true);
    else if (junit->test.name && depth == junit->test.depth + 1)
        junit->capture = NULL;
    else if (junit->suite_count && depth == junit->suites[junit->suite_count - 1].depth)
        close_suite(junit);
    if (junit->report->results.tests.count > RESULT_LIMIT && !junit->rejection) {
        junit->rejection = "it passes the limit of 2000000 tests; split the suite into shards";
        XML_StopParser(junit->parser, XML_FALSE);
    }
}

static void on_text(void *context, const char *text, int length)
{
    struct excerpt *capture = ((struct junit *)context)->capture;
    if (capture)
        excerpt_append(capture, text, (size_t)length);
}

static bool parse(struct junit *junit, const char *text, size_t length, bool last)
{
    struct report *report = junit->report;
    if (report->incomplete_reason || junit->rejection)
        return false;
    if (XML_Parse(junit->parser, text, (int)length, last) == XML_STATUS_OK)
        return true;
    report->incomplete_reason =
        last ? mem_strdup("it is cut short")
             : mem_printf("its XML breaks on line %lu (%s)",
                          (unsigned long)XML_GetCurrentLineNumber(junit->parser),
                          XML_ErrorString(XML_GetErrorCode(junit->parser)));
    return false;
}

struct junit *junit_open(struct report *report)
{
    struct junit *junit = mem_alloc(sizeof(*junit));
    junit->parser = mem_check(XML_ParserCreate("UTF-8"));
    junit->report = report;
    report->format = FORMAT_JUNIT;
    XML_SetUserData(junit->parser, junit);
    XML_SetElementHandler(junit->parser, on_start, on_end);
    XML_SetCharacterDataHandler(junit->parser, on_text);
    /* Inside this element, a report may have several root elements and cannot declare entities. */
    parse(junit, "<" ROOT_ELEMENT ">", strlen("<" ROOT_ELEMENT ">"), false);
    return junit;
}

static bool repair_and_parse(struct junit *junit, const char *bytes, size_t length, bool last)
{
    buffer_truncate(&junit->repaired, 0);
    xml_repair_add(&junit->repair, bytes, length, last, &junit->repaired);
    if (junit->repair.rejection)
        junit->rejection = junit->repair.rejection;
    return parse(junit, buffer_text(&junit->repaired), junit->repaired.length, false);
}

bool junit_add(struct junit *junit, const char *bytes, size_t length)
{
    return repair_and_parse(junit, bytes, length, false);
}

bool junit_has_open_element(const struct junit *junit)
{
    /* Depth 1 is ROOT_ELEMENT. The repair step may also be in the middle of a tag. */
    return junit->depth > 1 || junit->repair.pending.length || junit->repair.state != XML_IN_TEXT;
}

bool junit_close(struct junit *junit, struct error *error)
{
    junit->report->complete =
        repair_and_parse(junit, "", 0, true) &&
        parse(junit, "</" ROOT_ELEMENT ">", strlen("</" ROOT_ELEMENT ">"), true);
    if (junit->test.name)
        close_case(junit, false);
    if (junit->report->complete && results_first_unfinished_name(&junit->report->results)) {
        junit->report->complete = false;
        junit->report->incomplete_reason = mem_strdup("its run was interrupted");
    }
    junit->report->process_per_test =
        junit->report->results.tests.count && !junit->has_shared_process;
    bool ok = !junit->rejection || error_set(error, ERROR_INVALID, "%s", junit->rejection);

    for (size_t i = 0; i < junit->suite_count; i++)
        free(junit->suites[i].name);
    vec_free(&junit->interrupted);
    junit_duplicates_free(&junit->duplicates);
    map_free(&junit->files, NULL);
    strings_free(&junit->paths);
    buffer_free(&junit->repaired);
    xml_repair_free(&junit->repair);
    XML_ParserFree(junit->parser);
    free(junit);
    return ok;
}
