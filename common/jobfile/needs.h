/* The order that `needs` puts a run's suites in. */
#pragma once

#include "common/jobfile/run_spec.h"

/*
 * Fills in each suite's needed and dependants, and spec->order. A need of a suite with a matrix
 * means those of its variants that agree with the dependant's. Fails on an unknown name or a cycle.
 */
bool needs_resolve(struct run_spec *spec, const struct document *document, struct error *error);
