/* The steps that a supervisor runs before the command: git, unpacking and the setup script. */
#pragma once

#include "agent/exec/supervisor_state.h"

/* Fills the workspace and completes plan.env. On failure it sets the outcome. */
bool before_command_run(struct supervisor *supervisor);
