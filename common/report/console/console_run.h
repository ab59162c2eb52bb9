/* What console.c needs of the reader of one test runner's output. */
#pragma once

#include "common/report/console/invocations.h"
#include "common/report/console/result_list.h"
#include "common/report/report.h"
#include "common/report/text/scan.h"

/* One run of a runner in a log. A reader's own state starts with this, and starts zeroed. */
struct run {
    const char *format;
    struct ledger ledger;
    /* The lines that no reader took. A reader clears it as each test starts or ends. */
    struct output output;

    /* Set by the reader. */
    bool is_confirmed; /* it is a run, and no chance likeness; until then its tests do not count */
    bool is_quoting;   /* it is showing a test's output, in which anything may appear */
    bool has_ended;    /* what follows is not within it, though it may take a last line or two */
    char *note;        /* why it is not complete */
    bool is_announced; /* it said how many tests it has */
    bool is_retry;     /* it says that it repeats the run before, or that run's failures */
    int64_t unrun;     /* see run_leave_out() */
    bool may_have_stopped; /* it would look the same if a fail-fast option had stopped it */
    char *skip_reason;     /* as in struct report */

    /* Set by console.c. */
    bool is_interrupted;  /* another run has begun since it last took a line */
    bool is_inside;       /* it began while another had not ended ... */
    bool follows_death;   /* ... which seemed to have died */
    bool sees_header;     /* this line is some runner's header */
    size_t margin;        /* the indentation of its first line */
    const char *label;    /* the file that a wrapper script says it is running, or NULL */
    const char *expected; /* the format of a runner that is known to be started, or NULL ... */
    bool is_overdue;      /* ... of which the log shows too few runs */
    const struct invocations *commands; /* the options in the job's script and in echoed commands */
    bool ends_log;
};

enum opening {
    OPENS_NOTHING,
    OPENS_PERHAPS, /* the reader will confirm it, or not */
    OPENS_RUN,
};

struct runner {
    const char *format;
    size_t size; /* of its state */
    /* Where in the line the runner's header starts, or NULL. */
    const char *(*find_header)(const struct line *line);
    /* Whether a line without a header is this runner's: in a quiet mode, or in a fragment. */
    enum opening (*opens)(const struct line *line);
    /* Returns whether the line is this run's own. That proves that runs begun since its last were
     * only the output of one of its tests. */
    bool (*take)(struct run *run, const struct line *line);
    /* Completes the ledger and the note, and frees the reader's own state. */
    void (*finish)(struct run *run);
};

/* The table of formats, in the order in which they are tried. To add a format, define its struct in
 * a new file in formats/ and add a line here. */
#define CONSOLE_FORMATS(X)                                                                         \
    X(PYTEST_RUNNER)                                                                               \
    X(GTEST_RUNNER)                                                                                \
    X(CTEST_RUNNER)                                                                                \
    X(UNITTEST_RUNNER)                                                                             \
    X(TAP_RUNNER)

#define DECLARE_FORMAT(format) extern const struct runner format;
CONSOLE_FORMATS(DECLARE_FORMAT)

/* The line without the run's margin, which it has if it was pasted as a block of code. */
struct line run_unindented(const struct run *run, const struct line *line);
/* Notes that so many more tests never had their turn, if the count is above zero. */
void run_leave_out(struct run *run, int64_t count);
/* Keeps the first note. */
void run_note(struct run *run, const char *format, ...) PRINTF_LIKE(2);
/* Notes that the run stops short: in its first open test, if it has one. */
void run_note_stop(struct run *run, const char *runner);
