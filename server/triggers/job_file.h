/* Turns the job file that was read from a triggered commit into the submission of a run. */
#pragma once

#include "server/projects/registry.h"

/*
 * Sets the job file's project, source, branch and origin from the trigger, and for a schedule keeps
 * only the scheduled suites. The trigger is a row from query_next_trigger() whose "commit" is set.
 * is_head is true if the branch still points to that commit.
 */
bool job_file_apply_trigger(const struct registered_project *project, const json_t *trigger,
                            bool is_head, struct document *job_file, struct error *error);
