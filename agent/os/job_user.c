#include "agent/os/job_user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/buffer.h"
#include "common/util/text.h"
#include "common/util/vec.h"

#ifdef __APPLE__
typedef int listed_group;
#else
typedef gid_t listed_group;
#endif

static struct job_user *make_user(size_t group_count)
{
    struct job_user *user = mem_alloc(sizeof(*user) + group_count * sizeof(gid_t));
    user->group_count = group_count;
    return user;
}

struct job_user *job_user_find(const char *name, struct error *error)
{
    const struct passwd *account = getpwnam(name);
    if (!account) {
        error_set(error, ERROR_INVALID,
                  "the job user '%.100s' does not exist; create it, as with 'useradd --system "
                  "--groups video,render %.100s', or fix --job-user",
                  name, name);
        return NULL;
    }
    if (account->pw_uid == 0) {
        error_set(error, ERROR_INVALID,
                  "the job user '%.100s' has root's rights, and so could read the agent's token; "
                  "name another with --job-user",
                  name);
        return NULL;
    }
    struct job_user ids = {account->pw_uid, account->pw_gid};
    text_copy_truncated(ids.home, sizeof(ids.home), account->pw_dir);
    int capacity = (int)sysconf(_SC_NGROUPS_MAX); /* the most groups that a process can have */
    int count = capacity;
    listed_group *groups = mem_alloc((size_t)capacity * sizeof(*groups));
    getgrouplist(name, (listed_group)ids.gid, groups, &count);
    ids.group_count = (size_t)(count < capacity ? count : capacity);

    struct job_user *user = make_user(ids.group_count);
    *user = ids;
    for (size_t i = 0; i < user->group_count; i++)
        user->groups[i] = (gid_t)groups[i];
    free(groups);
    return user;
}

struct job_user *job_user_copy(const struct job_user *user)
{
    return memcpy(make_user(user->group_count), user,
                  sizeof(*user) + user->group_count * sizeof(gid_t));
}

char *job_user_to_text(const struct job_user *user)
{
    if (!user)
        return NULL;
    struct buffer text = {0};
    buffer_printf(&text, "%u,%u", user->uid, user->gid);
    for (size_t i = 0; i < user->group_count; i++)
        buffer_printf(&text, ",%u", user->groups[i]);
    return buffer_take(&text);
}

struct job_user *job_user_from_text(const char *text)
{
    if (!text)
        return NULL;
    struct strings ids = {0};
    strings_split(&ids, text, ',');
    struct job_user *user = ids.count >= 2 ? make_user(ids.count - 2) : NULL;
    for (size_t i = 0; user && i < ids.count; i++) {
        int64_t id;
        /* System calls treat an id of all ones as "leave unchanged". */
        if (!text_to_int(ids.items[i], &id) || id < 0 || id >= UINT32_MAX) {
            free(user);
            user = NULL;
        } else if (i == 0) {
            user->uid = (uid_t)id;
        } else {
            *(i == 1 ? &user->gid : &user->groups[i - 2]) = (gid_t)id;
        }
    }
    strings_free(&ids);
    return user;
}

bool job_user_join_groups(const struct job_user *user)
{
    /* On macOS, setgroups() also sets the effective group, so setgid() must come after it. */
    return !user ||
           (setgroups((int)user->group_count, user->groups) == 0 && setgid(user->gid) == 0);
}

bool job_user_become(const struct job_user *user)
{
    if (!user)
        return true;
    if (!job_user_join_groups(user) || setuid(user->uid) != 0)
        return false;
    /* A service's securebits can preserve capabilities, so check that root cannot be regained. */
    bool is_final = setuid(0) != 0;
    errno = EPERM;
    return is_final;
}
