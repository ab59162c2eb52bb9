/* ci-agent doctor: tries what an agent with these settings would need, and changes nothing. */
#pragma once

#include "agent/agent.h"

/* Any of the settings may be missing. Returns an exit status. */
int doctor_run(const struct agent_settings *settings, bool json);
