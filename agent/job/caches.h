/* The folders that a project's jobs share on a host: drivers' kernels, and those a suite names. */
#pragma once

#include "agent/job/plan.h"
#include "common/protocol/assignment.h"

/*
 * Chooses the folders on the shelf, adds them to plan->caches, and sets the variables that lead to
 * them. An untrusted job gets empty ones in its workspace instead.
 */
bool caches_plan(const char *lru_dir, const struct legacy_assignment *assignment, struct plan *plan,
                 json_t *variables, struct error *error);
