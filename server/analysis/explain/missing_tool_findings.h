/* Within explain: names the hosts that lack a command or a module which a run's jobs need. */
#pragma once

#include "server/analysis/explain/explain_context.h"

/* Adds the hosts to the findings of jobs that failed so, and adds findings for jobs that moved. */
void missing_tool_findings_add(struct inquiry *inquiry, int64_t run_id, json_t *findings);
