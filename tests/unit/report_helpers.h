/* For the tests of the report readers. */
#pragma once

#include "common/report/report_reader.h"
#include "tests/unit/check.h"

/* Fails the test on a refusal. The caller frees the report. */
struct report report_of_bytes(const char *bytes, size_t length);
struct report report_of(const char *text);

/* "name=status(message); ...", for the caller to free. */
char *results_described(const struct results *results);

/* Compares with that, followed by "! why" if incomplete; or with "no runner" or "refused: why". */
void check_bytes_read(const char *bytes, size_t length, const char *expected);
void check_output_read(const char *command, const char *text, const char *expected);
void check_read(const char *text, const char *expected);
