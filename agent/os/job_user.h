/*
 * The account that jobs run as under --job-user, and the two ways in which the agent's processes,
 * which are then root's, take on its rights. Wherever a user is NULL, jobs run as the agent does.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "common/util/error.h"

/* One block, for free(). */
struct job_user {
    uid_t uid;
    gid_t gid;
    char home[PATH_MAX]; /* empty unless it is from job_user_find() */
    size_t group_count;
    gid_t groups[]; /* among them video and render, on which its use of devices depends */
};

/* Asks the system's databases. Returns NULL if there is no such user, or if it is root. */
struct job_user *job_user_find(const char *name, struct error *error);
struct job_user *job_user_copy(const struct job_user *user) NEVER_NULL;

/* "UID,GID,GROUP...", so that helpers need look nothing up. Each gives NULL for NULL. */
char *job_user_to_text(const struct job_user *user);
struct job_user *job_user_from_text(const char *text);

/* In a new child. On failure errno says why. */
bool job_user_join_groups(const struct job_user *user);
/* In a new child: all of its ids and groups, with no way back. On failure errno says why. */
bool job_user_become(const struct job_user *user);

/*
 * Between these two, this thread alone reaches files as the user would, so that a link which a job
 * has laid leads it nowhere that the job could not go. Each system has a back end.
 */
bool job_user_impersonate(const struct job_user *user, struct error *error);
void job_user_restore(const struct job_user *user);
