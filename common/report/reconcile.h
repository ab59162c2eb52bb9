/* Sets what an attempt printed against the reports that it wrote. */
#pragma once

#include "common/report/report.h"

/*
 * Adds to the reports' results the failures and the tests in flight that only the console shows.
 * If the reports are not whole, it adds every test that only the console shows. No test is counted
 * twice, though the two may name it differently or the console not at all.
 */
void reconcile(struct results *reports, bool reports_complete, const struct report *console);
