/*
 * Expands suites that were submitted before any device matched them.
 *
 * Such a suite starts as one placeholder job, which has no group. The first matching device
 * replaces the placeholder with real jobs. The hosts of a lab connect one after another, so the
 * suite then also gets jobs for every further group that appears while its run is open.
 *
 * Each step must pass the checks that a submission passes. If it does not, it makes no job, and a
 * placeholder ends as blocked with the reason, so that the run cannot pass.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/* Call this after devices were added, changed or returned to service. */
void late_expansion_update(struct scheduler *scheduler, struct instant now);
