/* The entry point for reading test results. It detects whether a file is JUnit XML
 * (formats/junit.h) or a console log (console/console.h), and reads it into a struct report. */
#pragma once

#include "common/report/report.h"

/*
 * Reads the file in one pass, so fd may be a pipe. A damaged report yields the results that can be
 * read. Fails only if a read fails, or if the report exceeds a limit or declares XML entities. The
 * caller frees the report, even after a failure.
 */
bool report_read(int fd, struct report *report, struct error *error);
/* Reads a command's output in the same way. `command` is its text, from which the reader learns
 * which runners and options to expect. It may be NULL. */
bool report_read_output(int fd, const char *command, struct report *report, struct error *error);
