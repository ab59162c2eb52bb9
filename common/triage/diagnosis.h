/* Implements `ci-farm diagnose`: finds the causes of failure in one report or log, both in its
 * tests' results and in the text around them. */
#pragma once

#include "common/report/report_reader.h"

/*
 * Returns the findings (see findings.h) for a report that was read from fd, or NULL if reading
 * fails. The caller releases them. The file is read again from fd's current position to find text
 * outside any test, so fd must be seekable.
 */
json_t *diagnosis_findings(const struct report *report, int fd, struct error *error);
