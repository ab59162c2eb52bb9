/* Triages an attempt's results as they come in, so that no later question reads their text. */
#pragma once

#include "common/protocol/result.h"

/* Fills in each result's notes. Safe on any thread. */
void annotate_results(struct results *results, bool process_per_test);
