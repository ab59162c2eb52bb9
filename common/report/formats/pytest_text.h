/* The forms of line that pytest prints. Nothing here keeps state. */
#pragma once

#include "common/report/console/result_list.h"

/* Its progress marks. The last four are subtests', which are no tests of their own. */
#define PYTEST_MARKS ".FEsxXRu,-y"

struct pytest_verdict {
    enum mark mark; /* MARK_DROPPED for a subtest that did not fail */
    bool is_subtest;
    const char *rest;
};

/* The final line: "1 failed, 85 passed in 0.10s". */
struct pytest_summary {
    int64_t counts[128]; /* by mark */
    bool is_complete;    /* it was not broken before its end */
};

/* The title between two bars of the character, for the caller to free; or NULL. One bar will do,
 * as mail may have broken the line. */
char *pytest_banner(const char *text, char bar);
bool pytest_parse_summary(const char *text, struct pytest_summary *summary);
/* Where "[ 42%]" or "[3/7]" ends the line, or NULL. Sets *is_last if nothing is left to run. */
const char *pytest_find_progress(const char *text, bool *is_last);
/* The length of the path that starts a line of marks, or 0. */
size_t pytest_file_length(const char *text, bool has_progress);
/* "a.py ..F [ 42%]", with or without the file. */
bool pytest_is_line_of_marks(const char *text);

/* If the last test is rerun, the progress is printed in the middle of a line: ".R [100%]. [100%]".
 * Returns such a line without the inner progress, or NULL for any other. The caller frees it. */
char *pytest_without_inner_progress(const char *text);

/* "PASSED" or the like at the start of text. */
bool pytest_parse_verdict(const char *text, struct pytest_verdict *verdict);
/* The same at its end, but for a reason and progress. Returns where it starts, or NULL. */
const char *pytest_find_verdict(const char *text, struct pytest_verdict *verdict);

/* The length of the node id, "a/b.py::Class::test[x y]", that starts the text; or 0. */
size_t pytest_id_length(const char *text);
/* The name in pytest's JUnit report: "a.b.Class::test[x y]". For the caller to free. */
char *pytest_name(const char *id) NEVER_NULL;
/* Names an entry after the test in Python's dying stack, if the output shows one. */
void pytest_name_from_stack(struct result_entry *entry, const struct test_output *output);
