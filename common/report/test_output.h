/* What a test printed, watched for the lines that say why it failed or how its process died. */
#pragma once

#include "common/report/text/excerpt.h"

/* A zeroed struct is empty. */
struct output {
    struct excerpt text;
    size_t lines; /* that are not blank */

    struct buffer cause; /* the most telling line, or GoogleTest's first failure */
    int cause_rank;
    bool cause_goes_on;
    char *ending;      /* "Segmentation fault" and the like */
    bool is_fatal;     /* a process died, though perhaps only a child of the test */
    size_t fatal_line; /* the first to say so, from 1 */

    /* From the stack that Python dumps as it dies. */
    bool in_dump;
    char *test_file;
    char *test_function;
    bool under_pytest;
    bool under_xdist; /* it is a worker's, and the run goes on without it */
    bool under_unittest;
};

/* Adds text, which is all or the rest of the line. */
void output_add(struct output *output, const struct line *line, const char *text);
/* Adds every line of a text. */
void output_add_text(struct output *output, const char *text);
/* The cause and the ending, or else the last line of a crash and the first of any other failure.
 * For the caller to free; it may be empty. */
char *output_message(const struct output *output, bool crashed) NEVER_NULL;
void output_clear(struct output *output);
void output_free(struct output *output);
