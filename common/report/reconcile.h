/* Combines the results on an attempt's console with the results in its report files. */
#pragma once

#include "common/report/report.h"

/*
 * Adds to `reports` the failed and unfinished tests that only the console shows. If the reports are
 * incomplete, it adds every test that only the console shows. No test is counted twice, even if the
 * two sides name it differently or the console does not name it.
 */
void reconcile(struct results *reports, bool reports_complete, const struct report *console);
