/* Classifies an attempt's failures when they arrive, so that queries need not parse their text. */
#pragma once

#include "common/protocol/result.h"

/* Fills in each result's notes. Safe on any thread. */
void annotate_results(struct results *results, bool process_per_test);
