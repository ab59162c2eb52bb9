/* Why a run's tests failed, where, and since when. docs/findings.md lists the fields. */
#pragma once

#include "server/db/queries/queries.h"

/* id, of a run or of one of its jobs -> {"run", "findings": [...], ...} */
store_query explain_run;
