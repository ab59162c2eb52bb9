/* A step of explain_run() that names the hosts which lack a command or module that jobs need. */
#pragma once

#include "server/analysis/explain/explain_context.h"

/* Adds the hosts to existing findings, and adds findings for jobs that moved to another host. */
void missing_tool_findings_add(struct explain_context *context, int64_t run_id, json_t *findings);
