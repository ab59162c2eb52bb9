/* A trigger is a reason to run a commit. Its key makes one of the same reason, however often told.
 */
#pragma once

#include "server/triggers/automation.h"

#define ORIGIN_PUSH "push"
#define ORIGIN_SCHEDULE "schedule"
#define ORIGIN_PULL "pull request " /* and its number */

/* These add to the store's batch, and wake the project's starter. */

/* A delivery, unlike a poll, also tries again a commit that made no run the first time. */
void trigger_add_push(struct automation *automation, const struct registered_project *project,
                      const char *branch, const char *commit, bool delivered);
void trigger_add_scheduled(struct automation *automation, const struct registered_project *project,
                           const struct schedule *schedule);
/* Returns what became of the event, in words for the caller to free. */
char *trigger_handle_event(struct automation *automation, const struct registered_project *project,
                         const struct forge *forge, const struct forge_event *event);

/*
 * Makes a job file into the run of a trigger, which is a row of query_next_trigger with its
 * "commit" known. is_head says that its branch has not moved on.
 */
bool trigger_fill_job_file(const struct registered_project *project, const json_t *trigger, bool is_head,
                           struct document *job_file, struct error *error);
