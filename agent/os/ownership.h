/*
 * Folders that are lent to the job user. Each lies in a folder of the agent's, which the user may
 * pass through and not change, so a job cannot swap it for a link. What is inside is the user's,
 * and the agent touches it with that user's rights alone.
 */
#pragma once

#include "agent/os/job_user.h"

/* Lets every user reach what they know the name of in this folder, and may open. */
bool ownership_allow_traversal(const char *folder, struct error *error);

/*
 * Creates the folder if need be, and makes it the user's; or with NULL, takes it back. A folder
 * that changes hands is emptied first, so that nobody uses what another has left there.
 */
bool ownership_set_dir(const char *folder, const struct job_user *user, struct error *error);

/* Gives the user all that a new, private workspace holds, and then opens the way into it. */
bool ownership_give_workspace(const char *workspace, const struct job_user *user, struct error *error);

/* As file_remove_tree(), for a folder that may be lent or hold some that are. */
bool ownership_remove_tree(const char *folder, struct error *error);
