/*
 * A step of explain_run() that finds when a finding's tests last passed, and what has changed
 * since.
 */
#pragma once

#include "server/analysis/explain/explain_context.h"

/* Adds the last good commit and any change of environment to the finding. */
void last_good_describe(struct explain_context *context, const struct vec *failures,
                        json_t *finding);
