/* All that one file can tell: its tests, and the causes in them and in the text around them. */
#pragma once

#include "common/report/report_reader.h"

/*
 * The findings (see findings.h) of a report that was read from fd. The file is read again from fd's
 * present position, for what lies outside any test's own text, so fd must be seekable. NULL if
 * reading fails.
 */
json_t *diagnosis_findings(const struct report *report, int fd, struct error *error);
