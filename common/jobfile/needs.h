/* Resolves the names in `needs`, and sorts a run's suites by their dependencies. */
#pragma once

#include "common/jobfile/run_spec.h"

/*
 * Fills in spec->order and each suite's needed and dependants. The name of a suite with a matrix
 * refers to those variants that agree with the dependant's. Fails on an unknown name or a cycle.
 */
bool needs_resolve(struct run_spec *spec, const struct document *document, struct error *error);
