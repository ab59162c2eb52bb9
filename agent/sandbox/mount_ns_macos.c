#include "agent/sandbox/mount_ns.h"

bool mount_ns_enter(const struct mount_ns *view, const char *folder, const struct job_user *user,
                     struct error *error)
{
    (void)view, (void)folder, (void)user;
    return error_set(error, ERROR_SYSTEM,
                     "macOS cannot give a job a fixed 'workspace'; drop that key, or add os=linux "
                     "to 'where'");
}

bool mount_ns_is_possible(const struct job_user *user)
{
    (void)user;
    return false;
}
