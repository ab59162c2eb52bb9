/* Reads a test report or a console log, in whichever format it proves to be. */
#pragma once

#include "common/report/report.h"

/*
 * Reads in one pass, so fd may be a pipe. A damaged report gives what can be read. Fails only for a
 * read error, or to refuse what passes the limits or declares XML entities. Whatever the result,
 * the caller frees the report.
 */
bool report_read(int fd, struct report *report, struct error *error);
/* The same for what a command printed. Its text, or NULL, tells which runners to expect. */
bool report_read_output(int fd, const char *command, struct report *report, struct error *error);
