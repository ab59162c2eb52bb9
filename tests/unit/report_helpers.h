/* Helpers for the tests of the report readers. */
#pragma once

#include "common/report/report_reader.h"
#include "tests/unit/check.h"

/* Reads a report, and fails the test if it is rejected. The caller frees the report. */
struct report report_of_bytes(const char *bytes, size_t length);
struct report report_of(const char *text);

/* Returns "name=status(message); ...". The caller frees it. */
char *results_described(const struct results *results);

/* These read a report and compare `expected` with that description, followed by "! why" if the
 * report is incomplete. Other outcomes are "no runner" and "refused: why". */
void check_bytes_read(const char *bytes, size_t length, const char *expected);
void check_output_read(const char *command, const char *text, const char *expected);
void check_read(const char *text, const char *expected);
