/* Within server/scheduler: the devices that a suite matches and that its expansion passed over. */
#pragma once

#include "server/scheduler/scheduler.h"

/* An array of sentences for the caller to release, or NULL if there is none. jobs may be drafts. */
json_t *omissions_describe(struct scheduler *scheduler, const struct run_spec *spec, const struct vec *jobs);
