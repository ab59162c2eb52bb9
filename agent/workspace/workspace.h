/*
 * The folders that every attempt gets. Making and removing them costs a third as much as the
 * shortest job, so those of a job that never touched them may serve the next.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "agent/os/job_user.h"

#define WORKSPACE_SOURCE "src"
#define WORKSPACE_HOME "home"
#define WORKSPACE_TMP "tmp"

/* Of those three, and of the workspace itself. */
struct workspace_state {
    struct stat folders[4];
};

struct workspace_state workspace_look(const char *workspace);
/* Whether it holds the three empty folders alone, and nothing about them has changed since. */
bool workspace_is_untouched(const char *workspace, const struct workspace_state *before);

/* Lets a step start in that folder, even if the job has removed it or locked it. */
void workspace_reopen(const char *folder, const struct job_user *user);
