#include "common/report/console/console.h"

#include <stdlib.h>
#include <string.h>

#include "common/report/console/console_run.h"
#include "common/report/console/empty_run.h"
#include "common/report/console/invocations.h"
#include "common/report/formats/junit.h"
#include "common/util/text.h"

#define LIVE_LIMIT 6
/* An unconfirmed run is given up after this many lines that are not its own. */
#define PATIENCE 200
/* It is also given up at this many entries: they are more likely a progress bar than tests, and a
 * summary would give the count anyway. */
#define UNCONFIRMED_LIMIT 100000

#define FORMAT_ADDRESS(format) &(format),
static const struct runner *const RUNNERS[] = {CONSOLE_FORMATS(FORMAT_ADDRESS)};

/* The sum of finished runs. */
struct total {
    struct report report;
    size_t largest;        /* the size of the run that gave the format */
    bool shares_processes; /* some of its tests ran in one */
    bool has_unannounced;  /* a run stopped short, and had not said how many tests it has */
    struct repeats repeats;
};

struct live_run {
    const struct runner *runner;
    struct run *run;
    struct total later; /* the runs that began and finished since its last line */
    size_t idle_lines;
};

struct console {
    struct log_lines lines;
    struct live_run live[LIVE_LIMIT]; /* the earliest first */
    size_t live_count;
    struct total total;
    char *label;
    struct invocations awaited; /* of the command; less the runs that were seen */
    const char *echoed;         /* the format of a runner whose command was the last line */
    struct buffer unread_echo;  /* that line, until it is asked whether it is such a command */
    bool retries_ctest;         /* the command has CTest run its failures again */
    struct no_tests no_tests;
    size_t line_count, runner_lines;
    size_t unittest_runs;
    int64_t make_status;
    bool overflowed;
};

static void add_heading(struct total *total, const char *format, size_t size, const char *note)
{
    if (!total->report.format || size > total->largest) {
        total->report.format = format;
        total->largest = size;
    }
    if (!total->report.note)
        total->report.note = mem_strdup(note);
}

static void add_omissions(struct total *total, int64_t unrun, bool may_have_stopped,
                          const char *skip_reason)
{
    total->report.unrun += unrun;
    total->report.may_have_stopped |= may_have_stopped;
    if (!total->report.skip_reason)
        total->report.skip_reason = mem_strdup(skip_reason);
}

static void add_total(struct total *total, const struct total *more)
{
    const struct vec *tests = &more->report.results.tests;
    if (more->report.format)
        add_heading(total, more->report.format, more->largest, more->report.note);
    total->shares_processes |= more->shares_processes;
    total->has_unannounced |= more->has_unannounced;
    add_omissions(total, more->report.unrun, more->report.may_have_stopped,
                  more->report.skip_reason);
    if (more->report.no_tests_status)
        total->report.no_tests_status = more->report.no_tests_status;
    repeats_begin(&total->repeats, &total->report.results, (struct repeat_hints){0});
    for (size_t i = 0; i < tests->count; i++)
        repeats_survey(&total->repeats, tests->items[i]);
    for (size_t i = 0; i < tests->count; i++)
        repeats_add(&total->repeats, &total->report.results, tests->items[i], false);
}

static void forget(struct total *total)
{
    if (!total->report.format)
        return;
    report_free(&total->report);
    repeats_free(&total->repeats);
    *total = (struct total){0};
}

static void close_last(struct console *console, bool counts)
{
    struct live_run *live = &console->live[--console->live_count];
    struct total *total = console->live_count ? &live[-1].later : &console->total;
    struct run *run = live->run;
    live->runner->finish(run);
    if (counts && run->is_confirmed) {
        console->overflowed |= run->ledger.overflowed;
        add_heading(total, run->format, run->ledger.entries.count, run->note);
        total->shares_processes |= live->runner != &CTEST_RUNNER && run->ledger.entries.count;
        if (console->awaited.count &&
            (live->runner == &PYTEST_RUNNER || live->runner == &UNITTEST_RUNNER))
            console->awaited.count--;
        add_omissions(total, run->unrun, run->may_have_stopped, run->skip_reason);
        total->has_unannounced |= run->note && !run->is_announced;
        console->unittest_runs += live->runner == &UNITTEST_RUNNER;
        bool may_be_retried = console->retries_ctest && live->runner == &CTEST_RUNNER;
        repeats_begin(&total->repeats, &total->report.results,
                      (struct repeat_hints){run->is_retry, may_be_retried});
        ledger_close(&run->ledger, &total->repeats, &total->report.results);
    }
    if (counts)
        add_total(total, &live->later);
    console->overflowed |= total->report.results.tests.count > RESULT_LIMIT;
    forget(&live->later);
    ledger_free(&run->ledger);
    output_free(&run->output);
    free(run->note);
    free(run->skip_reason);
    free(run);
}

static struct run *last_run(const struct console *console)
{
    return console->live_count ? console->live[console->live_count - 1].run : NULL;
}

static void read_echo(struct console *console)
{
    if (console->unread_echo.length) {
        struct invocations echo = invocations_find(console->unread_echo.data);
        console->echoed = echo.format;
        invocations_add_options(&console->awaited, &echo);
    }
    buffer_truncate(&console->unread_echo, 0);
}

/* What the command and the lines around the runs say of them. */
static void brief(struct console *console, struct run *run)
{
    read_echo(console);
    const struct invocations *awaited = &console->awaited;
    bool is_awaited = awaited->count || awaited->may_repeat;
    run->label = console->label;
    run->commands = awaited;
    run->expected = console->echoed || !is_awaited ? console->echoed : awaited->format;
    run->is_overdue = console->echoed || awaited->count;
}

/* Offers the line to each run, the latest first. */
static bool offer(struct console *console, const struct line *line, bool is_header)
{
    bool is_interrupted = false;
    for (size_t i = console->live_count; i-- > 0;) {
        struct live_run *live = &console->live[i];
        struct run *run = live->run;
        is_interrupted |= live->later.report.format != NULL;
        run->is_interrupted = is_interrupted;
        run->sees_header = is_header;
        brief(console, run);
        bool may_go_on =
            !is_interrupted || (run->is_confirmed && !is_header && !run->output.is_fatal);
        if (may_go_on && live->runner->take(run, line)) {
            while (console->live_count > i + 1)
                close_last(console, false);
            forget(&live->later);
            live->idle_lines = 0;
            if (run->is_confirmed) {
                console->runner_lines = console->line_count;
                console->overflowed |= run->ledger.overflowed;
            } else if (run->ledger.overflowed || run->ledger.entries.count > UNCONFIRMED_LIMIT) {
                close_last(console, false);
            }
            return true;
        }
        live->idle_lines++;
        is_interrupted |= run->is_confirmed;
    }
    return false;
}

/* Gives a line to the runs whose test may have printed it. */
static void add_output(struct console *console, const struct line *line, size_t below)
{
    for (size_t i = below; i-- > 0;) {
        struct run *run = console->live[i].run;
        if (run->has_ended)
            continue;
        if (!run->is_interrupted || !run->output.is_fatal)
            output_add(&run->output, line, line->text);
        if (run->is_confirmed)
            return;
    }
}

static void open_run(struct console *console, const struct runner *runner, bool is_confirmed,
                     const struct line *line, bool is_header)
{
    for (const struct run *last; (last = last_run(console)); close_last(console, true)) {
        if (!last->has_ended && (last->is_confirmed || !is_confirmed) &&
            console->live_count < LIVE_LIMIT)
            break;
    }
    const struct run *outer = NULL;
    for (size_t i = 0; i < console->live_count; i++)
        outer = console->live[i].run->is_confirmed ? console->live[i].run : outer;
    struct run *run = mem_alloc(runner->size);
    *run = (struct run){
        .format = runner->format,
        .is_confirmed = is_confirmed,
        .is_inside = outer != NULL,
        .follows_death = outer && outer->output.is_fatal,
        .sees_header = is_header,
        .margin = (size_t)(line->body - line->text),
    };
    brief(console, run);
    console->live[console->live_count++] = (struct live_run){runner, run};
    if (!runner->take(run, line))
        output_add(&run->output, line, line->text);
    else if (run->is_confirmed)
        console->runner_lines = console->line_count;
}

/* A mere likeness does not displace a run of its own kind. */
static bool has_room_for_likeness(const struct console *console, const struct runner *runner)
{
    for (size_t i = console->live_count; i-- > 0;) {
        const struct run *run = console->live[i].run;
        bool is_same_kind = console->live[i].runner == runner;
        if (run->has_ended)
            continue;
        if (run->is_confirmed)
            return !is_same_kind || run->is_interrupted;
        if (is_same_kind && console->live[i].idle_lines <= PATIENCE)
            return false;
    }
    return true;
}

static bool open_midway(struct console *console, const struct line *line)
{
    for (size_t i = 0; i < ARRAY_SIZE(RUNNERS); i++) {
        const struct runner *runner = RUNNERS[i];
        enum opening opening = runner->opens(line);
        if (opening == OPENS_RUN || (opening && has_room_for_likeness(console, runner))) {
            open_run(console, runner, opening == OPENS_RUN, line, false);
            return true;
        }
    }
    return false;
}

/* PyTorch's run_test.py and its like say "Running test_cuda ..." before each file. */
static void note_label(struct console *console, const struct line *line)
{
    const char *name = scan(line->body, "Running ");
    const char *end = scan(name, "%* ");
    if (!scan(scan_optional(end, "%d/%d "), "..."))
        return;
    char *label = mem_strndup(name, (size_t)(end - 1 - name));
    if (text_ends_with(label, ".py"))
        label[strlen(label) - strlen(".py")] = '\0';
    for (char *slash; (slash = strchr(label, '/'));)
        *slash = '.';
    mem_replace(&console->label, strstr(label, "test_") || strstr(label, "_test") ? label : NULL);
    free(label);
}

static void forget_echo(struct console *console)
{
    console->echoed = NULL;
    buffer_truncate(&console->unread_echo, 0);
}

/* make and sh -x print a command before they run it. */
static void note_echo(struct console *console, const struct line *line, bool is_taken)
{
    if (*line->body)
        forget_echo(console);
    if (!is_taken && scan_find(line->body, "test"))
        buffer_add(&console->unread_echo, line->body);
}

/* "make[1]: *** [Makefile:7: test] Error 8". Each make around that one only adds its own 2. */
static void note_make_error(struct console *console, const struct line *line)
{
    int64_t status;
    const char *rest = scan(scan_optional(scan(line->body, "%w"), "[%d]"), ": *** [");
    if (rest && scan_number(strrchr(rest, ']'), "] Error %d$", &status) &&
        (status != 2 || !console->make_status))
        console->make_status = status;
}

/* Returns whether a run took the line. */
static bool dispatch(struct console *console, const struct line *line)
{
    bool is_taken = offer(console, line, false) || (*line->body && open_midway(console, line));

    const struct run *last = last_run(console);
    if (!is_taken || (last && !last->is_confirmed))
        add_output(console, line, console->live_count - is_taken);
    if (!is_taken)
        note_label(console, line);
    note_echo(console, line, is_taken);
    note_make_error(console, line);
    no_tests_add_line(&console->no_tests, line->body);
    if (last && !last->is_confirmed && console->live[console->live_count - 1].idle_lines > PATIENCE)
        close_last(console, true);
    return is_taken;
}

/* What stands before a header is an earlier run's unfinished line, or a prefix of every line. */
static void split_before(struct console *console, struct line *line, const char *header)
{
    char *before = text_trimmed(line->text, (size_t)(header - line->text));
    struct line first = {before, strlen(before), before, line->channel};
    bool is_taken = dispatch(console, &first);
    const struct run *last = last_run(console);
    free(before);
    if (!is_taken && (!last || last->has_ended || !last->is_confirmed) &&
        strchr(" \t]|>:", header[-1])) {
        log_lines_learn_prefix(&console->lines, line, header);
    } else {
        line->length -= (size_t)(header - line->text);
        line->text = line->body = header;
    }
}

static void read_line(struct console *console, struct line *line)
{
    const struct run *last = last_run(console);
    bool is_quoted = last && last->is_quoting && last->is_confirmed && !last->has_ended;
    for (size_t i = 0; i < ARRAY_SIZE(RUNNERS); i++) {
        const struct runner *runner = RUNNERS[i];
        const char *header = runner->find_header(line);
        if (!header || (is_quoted && header > line->text))
            continue;
        if (header > line->text)
            split_before(console, line, header);
        read_echo(console);
        forget_echo(console);
        if (!offer(console, line, true))
            open_run(console, runner, true, line, true);
        return;
    }
    dispatch(console, line);
}

/* Some runners print their XML on the console, among other output. */
static bool read_xml(struct console *console, struct line *line, struct error *error)
{
    struct total xml = {0};
    struct junit *junit = junit_open(&xml.report);
    bool goes_on;
    do {
        console->runner_lines = console->line_count++;
        goes_on = junit_add(junit, line->text, line->length) &&
                  (line->unfinished || junit_add(junit, "\n", 1));
    } while (goes_on && junit_is_inside(junit) && log_lines_next(&console->lines, line));
    console->line_count = console->runner_lines;
    bool ok = junit_close(junit, error);
    xml.has_unannounced = xml.report.note != NULL;
    xml.largest = xml.report.results.tests.count;
    xml.shares_processes = xml.largest && !xml.report.process_per_test;
    add_total(&console->total, &xml);
    console->overflowed |= console->total.report.results.tests.count > RESULT_LIMIT;
    report_free(&xml.report);
    return ok;
}

static bool opens_xml(const struct console *console, const struct line *line)
{
    const char *rest = scan(scan_optional(line->body, "<?xml%*>"), "<testsuite");
    rest = scan_optional(rest, "s");
    const char *format = console->total.report.format;
    return rest && (*rest == ' ' || *rest == '>') &&
           (!format || text_equal(format, FORMAT_JUNIT)) &&
           (!console->live_count || !console->live[0].run->is_confirmed);
}

bool console_read(struct text_source *source, const char *command, struct report *report,
                  struct error *error)
{
    struct console console = {.lines = {source},
                              .awaited = invocations_find(command ? command : ""),
                              .retries_ctest = command && strstr(command, "--rerun-failed")};
    bool ok = true;
    for (struct line line; ok && !console.overflowed && log_lines_next(&console.lines, &line);) {
        console.line_count++;
        if (*line.body == '<' && opens_xml(&console, &line))
            ok = read_xml(&console, &line, error);
        else
            read_line(&console, &line);
    }
    if (console.live_count)
        last_run(&console)->ends_log = true;
    while (console.live_count)
        close_last(&console, !console.overflowed);
    log_lines_free(&console.lines);
    free(console.label);
    buffer_free(&console.unread_echo);
    *report = console.total.report;
    if (console.no_tests.format && !report->results.tests.count) {
        report->format = report->format ? report->format : console.no_tests.format;
        report->no_tests_status = console.no_tests.status;
    }
    report->may_have_stopped = invocations_may_have_stopped(
        &console.awaited, SILENT_UNITTEST, console.unittest_runs, report->may_have_stopped);
    report->tests_announced =
        report->format && !console.total.has_unannounced && !report->may_have_stopped;
    report->make_status = (int)console.make_status;
    report->runner_lines = console.runner_lines;
    repeats_free(&console.total.repeats);
    report->process_per_test = report->results.tests.count && !console.total.shares_processes;
    report->complete = ok && !console.overflowed && report->format && !report->note;
    if (console.overflowed)
        return error_set(error, ERROR_INVALID,
                         "it passes the limit of %d tests; split the suite into shards",
                         RESULT_LIMIT);
    return ok;
}
