/*
 * A step of explain_run() that groups failures by their stored signatures. Only the text of one
 * failure in each group is read.
 */
#pragma once

#include "server/analysis/explain/explain_context.h"

/* Groups context->failures by cause. Returns the findings, in the format of findings.h. */
json_t *causes_find(struct explain_context *context);
/* Appends the finding's failures from all of the run's jobs, and completes its notes. */
void causes_resolve(struct explain_context *context, json_t *finding, struct vec *failures);
/* Returns the device attribute that the finding's cause points to, or NULL. */
const char *causes_attribute(const struct explain_context *context, const json_t *finding);
void causes_free(struct explain_context *context);
