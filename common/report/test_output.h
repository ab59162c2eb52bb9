/* What a test printed, watched for the lines that say why it failed or how its process died. */
#pragma once

#include "common/report/text/excerpt.h"

/* A zeroed struct is empty. */
struct test_output {
    struct excerpt text;
    size_t lines; /* that are not blank */

    struct buffer cause; /* the most telling line, or GoogleTest's first failure */
    int cause_rank;
    bool cause_continues;
    char *termination; /* "Segmentation fault" and the like */
    bool is_fatal;     /* a process died, though perhaps only a child of the test */
    size_t fatal_line; /* the first to say so, from 1 */

    /* From the stack that Python dumps as it dies. */
    bool in_stack_dump;
    char *test_file;
    char *test_function;
    bool under_pytest;
    bool under_xdist; /* it is a worker's, and the run goes on without it */
    bool under_unittest;
};

/* Adds text, which is all or the rest of the line. */
void test_output_add(struct test_output *output, const struct line *line, const char *text);
/* Adds every line of a text. */
void test_output_add_text(struct test_output *output, const char *text);
/* The cause and the ending, or else the last line of a crash and the first of any other failure.
 * For the caller to free; it may be empty. */
char *test_output_message(const struct test_output *output, bool crashed) NEVER_NULL;
void test_output_clear(struct test_output *output);
void test_output_free(struct test_output *output);
