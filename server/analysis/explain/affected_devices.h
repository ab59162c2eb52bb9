/*
 * A step of explain_run() that compares the devices on which a finding's tests failed with the
 * devices on which they passed in the same run.
 */
#pragma once

#include "server/analysis/explain/explain_context.h"

/* Adds the "only_on" condition and the largest numerical errors to the finding. */
void affected_devices_describe(struct explain_context *context, const struct vec *failures,
                               json_t *finding);
