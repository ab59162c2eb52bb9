/*
 * A step of explain_run() that decides whether a finding's failures are new, already failing on the
 * main branch, or flaky.
 */
#pragma once

#include "server/analysis/explain/explain_context.h"

/* Adds the "standing" field and its notes to the finding. */
void regression_status_describe(struct explain_context *context, const struct vec *failures,
                                json_t *finding);
