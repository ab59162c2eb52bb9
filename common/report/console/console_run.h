/* What console.c needs of the reader of one test runner's output. */
#pragma once

#include "common/report/console/invocations.h"
#include "common/report/console/result_list.h"
#include "common/report/report.h"
#include "common/report/text/scan.h"

/* One run of a runner in a log. A reader's own state starts with this, and starts zeroed. */
struct console_run {
    const char *format;
    struct result_list list;
    /* The lines that no reader took. A reader clears it as each test starts or ends. */
    struct test_output output;

    /* Set by the reader. */
    bool is_confirmed; /* it is a run, and no chance likeness; until then its tests do not count */
    bool is_showing_output; /* it is showing a test's output, in which anything may appear */
    bool has_ended;      /* what follows is not within it, though it may take a last line or two */
    char *note;          /* why it is not complete */
    bool has_test_count; /* it said how many tests it has */
    bool is_retry;       /* it says that it repeats the run before, or that run's failures */
    int64_t unrun;       /* see console_run_add_unrun() */
    bool may_have_stopped; /* it would look the same if a fail-fast option had stopped it */
    char *skip_reason;     /* as in struct report */

    /* Set by console.c. */
    bool is_interrupted;      /* another run has begun since it last took a line */
    bool is_nested_run;       /* it began while another had not ended ... */
    bool follows_crash;       /* ... which seemed to have died */
    bool at_header;           /* this line is some runner's header */
    size_t margin;            /* the indentation of its first line */
    const char *label;        /* the file that a wrapper script says it is running, or NULL */
    const char *expected;     /* the format of a runner that is known to be started, or NULL ... */
    bool is_expected_missing; /* ... of which the log shows too few runs */
    const struct invocations *commands; /* the options in the job's script and in echoed commands */
    bool ends_log;
};

enum run_start {
    START_NONE,
    START_POSSIBLE, /* the reader will confirm it, or not */
    START_CERTAIN,
};

struct console_format {
    const char *format;
    size_t size; /* of its state */
    /* Where in the line the runner's header starts, or NULL. */
    const char *(*find_header)(const struct line *line);
    /* Whether a line without a header is this runner's: in a quiet mode, or in a fragment. */
    enum run_start (*detect_start)(const struct line *line);
    /* Returns whether the line is this run's own. That proves that runs begun since its last were
     * only the output of one of its tests. */
    bool (*read_line)(struct console_run *run, const struct line *line);
    /* Completes the ledger and the note, and frees the reader's own state. */
    void (*finish)(struct console_run *run);
};

/* The table of formats, in the order in which they are tried. To add a format, define its struct in
 * a new file in formats/ and add a line here. */
#define CONSOLE_FORMATS(X)                                                                         \
    X(PYTEST_CONSOLE)                                                                              \
    X(GTEST_CONSOLE)                                                                               \
    X(CTEST_CONSOLE)                                                                               \
    X(UNITTEST_CONSOLE)                                                                            \
    X(TAP_CONSOLE)

#define DECLARE_FORMAT(format) extern const struct console_format format;
CONSOLE_FORMATS(DECLARE_FORMAT)

/* The line without the run's margin, which it has if it was pasted as a block of code. */
struct line console_run_unindent(const struct console_run *run, const struct line *line);
/* Notes that so many more tests never had their turn, if the count is above zero. */
void console_run_add_unrun(struct console_run *run, int64_t count);
/* Keeps the first note. */
void console_run_set_incomplete(struct console_run *run, const char *format, ...) PRINTF_LIKE(2);
/* Notes that the run stops short: in its first open test, if it has one. */
void console_run_set_stopped(struct console_run *run, const char *runner);
