/* The C library changes the ids for files in one thread, and the others in all. */
#include <sys/fsuid.h>
#include <unistd.h>

#include "agent/os/job_user.h"

bool job_user_impersonate(const struct job_user *user, struct error *error)
{
    if (!user)
        return true;
    setfsgid(user->gid);
    setfsuid(user->uid);
    /* They report no failure, but return the id that was in force. */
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
