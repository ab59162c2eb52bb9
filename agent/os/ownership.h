/*
 * Gives directories to the job user, and removes them safely. The parent of such a directory
 * belongs to the agent. The user can traverse that parent but not change it, so a job cannot
 * replace the directory with a symbolic link. The agent accesses the contents only with the user's
 * permissions.
 */
#pragma once

#include "agent/os/job_user.h"

/* Lets every user traverse the directory, but not list it. */
bool ownership_allow_traversal(const char *dir, struct error *error);

/*
 * Creates the directory if necessary and makes the user its owner. If user is NULL, it returns the
 * directory to the agent. A directory is emptied when its owner changes, so that the new owner
 * never uses files that the previous one left.
 */
bool ownership_set_dir(const char *dir, const struct job_user *user, struct error *error);

/* Gives the user everything in a new, private workspace, and then makes it traversable. */
bool ownership_give_workspace(const char *workspace, const struct job_user *user,
                              struct error *error);

/* Works like file_remove_tree(), but the directory or its children may belong to a job user. */
bool ownership_remove_tree(const char *dir, struct error *error);
