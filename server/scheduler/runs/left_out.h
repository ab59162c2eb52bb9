/* Explains which devices match a suite's selector but get no job, and why. */
#pragma once

#include "server/scheduler/state/entities.h"

/* Returns a list of sentences, which the caller frees. The jobs may be drafts. */
struct strings left_out_describe(struct scheduler *scheduler, const struct run_spec *spec,
                                 const struct vec *jobs);
