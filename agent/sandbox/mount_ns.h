/*
 * A job's own view of the file tree: its files at a path of its choosing, and some of the agent's
 * folders hidden. The host's tree stays as it is. Each system has a back end.
 */
#pragma once

#include "agent/os/job_user.h"
#include "common/util/error.h"
#include "common/util/vec.h"

struct mount_ns {
    char *path;            /* absolute: where the job's folder appears; or NULL */
    char *stage;           /* with path: an empty folder in which to put the view together */
    struct strings hidden; /* folders that are to look empty and take no writes */
};

/*
 * In a new child: gives it the view, and moves it into folder as that is seen there. user, which
 * may be NULL, is who the child is about to become.
 */
bool mount_ns_enter(const struct mount_ns *view, const char *folder, const struct job_user *user,
                     struct error *error);
/* Whether this host allows any view. Costs a fork, which it waits for. */
bool mount_ns_is_possible(const struct job_user *user);
