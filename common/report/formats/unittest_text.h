/* The forms of line that Python's unittest prints. Nothing here keeps state. */
#pragma once

#include "common/report/console/result_list.h"

/* "test_a (module.Class)", or since Python 3.11 "test_a (module.Class.test_a)". */
struct unittest_id {
    const char *method;
    size_t method_length;
    const char *class; /* with its module */
    size_t class_length;
    const char *rest;
    bool is_typical;     /* by its name, it is hardly anything but a test */
    bool is_fixture;     /* setUpClass or the like, which is not among the tests that "ran" */
    bool has_parameters; /* it is a subtest's */
};

bool unittest_parse_id(const char *text, struct unittest_id *id);
/* "FAIL: " or the like and an id, which head a traceback. */
bool unittest_parse_heading(const char *text, struct unittest_id *id);
/* "module.Class::test_a", for the caller to free. label, unless NULL, stands for "__main__". */
char *unittest_name(const struct unittest_id *id, const char *label) NEVER_NULL;

/* The mark, if the text is a verdict and no more. Sets *reason to NULL or to a skip's, to free. */
enum mark unittest_parse_verdict(const char *text, char **reason);
/* The mark of a verdict that ends the text, as when a test's output lacks a line break. */
enum mark unittest_final_verdict(const char *text);

/* "OK" or "FAILED (failures=1, skipped=2)". Fills counts, which has 128 places, by mark. */
bool unittest_parse_result(const char *text, int64_t *counts);
/* A line of "=" or of "-". */
bool unittest_is_rule(const char *text);
