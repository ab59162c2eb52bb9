/*
 * The state of pytest's reader. pytest.c reads the progress, pytest_sections.c what follows it, and
 * pytest_tally.c puts the two together.
 *
 * Until the tally, the run's ledger has an entry for each verdict, as pytest's summary counts them,
 * under its node id. A test with a teardown error has two.
 */
#pragma once

#include "common/report/console/console_run.h"
#include "common/report/formats/pytest_text.h"

enum pytest_part {
    PYTEST_PROGRESS,
    PYTEST_FAILURES,
    PYTEST_ERRORS,
    PYTEST_SHORT_SUMMARY,
    PYTEST_OTHER
};

struct pytest {
    struct console_run run;
    enum pytest_part part;
    bool has_header;
    bool is_verbose;
    bool is_parallel;
    bool is_at_end;       /* the progress has shown 100% */
    bool is_stopped;      /* by -x or by errors in collection, as is proper */
    bool is_aborted;      /* by an interrupt or pytest.exit() */
    bool has_lost_worker; /* one of xdist's died */
    bool awaits_crash;    /* the next failure is of the test that it was running */
    int64_t reruns;       /* the R marks */
    int64_t selected;     /* how many tests it set out to run; 0 if unknown */
    int64_t announced;    /* the same, if a plugin says so */
    int64_t errors_in_collection;
    int64_t skipped_in_collection; /* whole files, which the progress does not show */
    const char *file;              /* whose marks these are */
    struct map open;               /* an id -> its entry */
    struct result_entry *current;  /* the open one that the output belongs to */
    bool has_child;                /* it ran pytest -q, whose sections are not this run's */
    char *wrapped_line;            /* a line of xdist's that was broken before the id */

    bool has_summary;
    struct pytest_summary summary;
    struct result_list short_summary; /* the lines of the short summary */
    struct result_list sections;      /* the tracebacks, under their titles */

    /* The section that is being read. */
    struct result_entry *section;
    struct excerpt trace, captured;
    struct buffer message;
    bool in_message;
    bool in_captured;
    int nesting;             /* runs of pytest within the captured output */
    bool has_nested_summary; /* one that ends such a run, or else this one */
};

/* The part of the output that a banner opens, or PYTEST_PROGRESS if the line is none. */
enum pytest_part pytest_part_started(const char *text);
/* Takes a line that ends the progress or comes after it. */
bool pytest_read_section_line(struct pytest *pytest, const struct line *line);
void pytest_close_section(struct pytest *pytest);

/* Leaves the ledger with one entry for each test, under its final name. */
void pytest_merge(struct pytest *pytest);
