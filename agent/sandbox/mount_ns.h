/*
 * Gives a job its own view of the file system, in which its files appear at a fixed path and some
 * of the agent's directories are hidden. The host's mounts do not change. Only Linux supports this.
 */
#pragma once

#include "agent/os/job_user.h"
#include "common/util/error.h"
#include "common/util/vec.h"

struct mount_ns {
    char *path;            /* the absolute path at which the job's directory appears, or NULL */
    char *scratch_dir;     /* with path: an empty directory in which to assemble the mounts */
    struct strings hidden; /* directories that appear empty and read-only */
};

/* Returns whether this host allows a mount namespace. It forks a child to try, and waits for it. */
bool mount_ns_is_possible(const struct job_user *user);

/*
 * A job that asks for a fixed path must get it or fail. Hiding directories is only a precaution,
 * which is skipped on a host that forbids namespaces.
 */
static inline bool mount_ns_is_needed(const struct mount_ns *mounts, const struct job_user *user)
{
    return mounts->path || (mounts->hidden.count && mount_ns_is_possible(user));
}

/*
 * Call this in a new child. It creates the namespace and changes to dir, as that appears inside.
 * user is the account that the child is about to switch to, or NULL.
 */
bool mount_ns_enter(const struct mount_ns *mounts, const char *dir, const struct job_user *user,
                    struct error *error);
