#include "agent/sandbox/mount_ns.h"

bool file_view_enter(const struct file_view *view, const char *folder, const struct job_user *user,
                     struct error *error)
{
    (void)view, (void)folder, (void)user;
    return error_set(error, ERROR_SYSTEM,
                     "macOS cannot give a job a fixed 'workspace'; drop that key, or add os=linux "
                     "to 'where'");
}

bool file_view_is_possible(const struct job_user *user)
{
    (void)user;
    return false;
}
