/* Collects a test's output, and finds the lines that say why it failed or how its process died. */
#pragma once

#include "common/report/text/excerpt.h"

/* A zeroed struct is empty. */
struct test_output {
    struct excerpt text;
    size_t lines; /* the number of lines that are not blank */

    struct buffer cause; /* the most informative line, or GoogleTest's first failure */
    int cause_rank;
    bool cause_continues;
    char *termination; /* how the process ended, such as "Segmentation fault" */
    bool is_fatal;     /* a process died, although it may have been a child of the test */
    size_t fatal_line; /* the number, from 1, of the first line that reports it */

    /* These fields come from the stack that Python prints when it crashes. */
    bool in_stack_dump;
    char *test_file;
    char *test_function;
    bool under_pytest;
    bool under_xdist; /* an xdist worker crashed, and the run continues without it */
    bool under_unittest;
};

/* Adds `text`, which is the whole line or its tail. */
void test_output_add(struct test_output *output, const struct line *line, const char *text);
/* Adds every line of a text. */
void test_output_add_text(struct test_output *output, const char *text);
/*
 * Returns the test's message: the cause and the termination if either was found. Otherwise it is
 * the last line for a crash, and the first line for any other failure. It may be empty. The caller
 * frees it.
 */
char *test_output_message(const struct test_output *output, bool crashed) NEVER_NULL;
void test_output_clear(struct test_output *output);
void test_output_free(struct test_output *output);
