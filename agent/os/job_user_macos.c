#include <unistd.h>

#include "agent/os/job_user.h"

/* This is KAUTH_UID_NONE and KAUTH_GID_NONE from <sys/kauth.h>. */
#define NO_ID (~(uid_t)0 - 100)

/* Apple has deprecated this call, but offers no other way to change one thread's ids. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

bool job_user_impersonate(const struct job_user *user, struct error *error)
{
    return !user || pthread_setugid_np(user->uid, user->gid) == 0 ||
           error_errno(error, "cannot act as user %u", user->uid);
}

void job_user_restore(const struct job_user *user)
{
    if (user)
        pthread_setugid_np(NO_ID, NO_ID);
}
