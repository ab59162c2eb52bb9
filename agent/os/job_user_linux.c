/* setfsuid() and setfsgid() affect one thread, whereas the C library applies setuid() to all. */
#include <sys/fsuid.h>
#include <unistd.h>

#include "agent/os/job_user.h"

bool job_user_impersonate(const struct job_user *user, struct error *error)
{
    if (!user)
        return true;
    setfsgid(user->gid);
    setfsuid(user->uid);
    /* These calls never report failure. They return the previous id, so a second call checks it. */
    if ((gid_t)setfsgid(user->gid) == user->gid && (uid_t)setfsuid(user->uid) == user->uid)
        return true;
    job_user_restore(user);
    return error_set(error, ERROR_SYSTEM, "cannot act as user %u; run the agent as root",
                     user->uid);
}

void job_user_restore(const struct job_user *user)
{
    if (user) {
        setfsuid(geteuid());
        setfsgid(getegid());
    }
}
