/*
 * Explains why a run's tests failed, on which devices, and since when. docs/findings.md lists the
 * fields of the result.
 */
#pragma once

#include "server/db/queries/queries.h"

/* id (of a run or of one of its jobs) -> {"run", "findings": [...], ...} */
store_query explain_run;
