/* Within server/scheduler: what an agent is told of an attempt. */
#pragma once

#include "server/scheduler/state/entities.h"

/* An assignment as JSON, for the caller to release. The attempt must be wanted. */
json_t *briefing_for(const struct attempt *attempt);
