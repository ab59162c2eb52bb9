/*
 * A supervisor is the process that runs one attempt, from its plan to its outcome. It does not
 * depend on the agent, so the agent can restart while the job runs.
 */
#pragma once

#include "agent/exec/launch_request.h"

/* Call this in a new child of the launcher. Returns false if no outcome could be written. */
bool supervisor_run(const struct launch_request *request);
