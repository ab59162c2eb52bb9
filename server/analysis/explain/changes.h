/*
 * A step of explain_run() that finds the tests that are fixed, newly skipped or missing, compared
 * with the baseline.
 */
#pragma once

#include "server/analysis/explain/explain_context.h"

/* Fills in the context's listings. Returns a JSON array with the baseline of each shard group. */
json_t *changes_find(struct explain_context *context);
