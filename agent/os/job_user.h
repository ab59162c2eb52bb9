/*
 * The account that runs jobs under --job-user. The agent's processes are then root, and can either
 * switch to that account permanently or impersonate it for file access. A NULL user means that jobs
 * run as the agent's own user, and switching to it does nothing.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "common/util/error.h"

/* It is a single allocation, which is released with free(). */
struct job_user {
    uid_t uid;
    gid_t gid;
    char home[PATH_MAX]; /* set by job_user_find() only */
    size_t group_count;
    gid_t groups[]; /* these include video and render, which give access to devices */
};

/* Looks the account up. Returns NULL if it does not exist or if it is root. */
struct job_user *job_user_find(const char *name, struct error *error);
struct job_user *job_user_copy(const struct job_user *user) NEVER_NULL;

/* Convert to and from "UID,GID,GROUP...", so that helpers need no lookup. NULL gives NULL. */
char *job_user_to_text(const struct job_user *user);
struct job_user *job_user_from_text(const char *text);

/* Sets the groups of a new child process. Sets errno on failure. */
bool job_user_join_groups(const struct job_user *user);
/* Permanently sets all the ids and groups of a new child process. Sets errno on failure. */
bool job_user_become(const struct job_user *user);

/*
 * Between these two calls, the calling thread accesses files with the user's permissions. A
 * symbolic link that a job has created then cannot lead the agent anywhere that the job could not
 * go. Linux and macOS each have an implementation.
 */
bool job_user_impersonate(const struct job_user *user, struct error *error);
void job_user_restore(const struct job_user *user);
