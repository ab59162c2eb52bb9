#include "agent/sandbox/mount_ns.h"

bool mount_ns_is_possible(const struct job_user *user)
{
    (void)user;
    return false;
}

bool mount_ns_enter(const struct mount_ns *mounts, const char *dir, const struct job_user *user,
                    struct error *error)
{
    (void)mounts, (void)dir, (void)user;
    return error_set(error, ERROR_SYSTEM,
                     "macOS cannot give a job a fixed 'workspace'; remove that field, or add "
                     "os=linux to 'where'");
}
