#include "agent/os/ownership.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"

bool ownership_allow_traversal(const char *dir, struct error *error)
{
    struct stat status;
    return (stat(dir, &status) == 0 &&
            chmod(dir, (status.st_mode & ALLPERMS) | S_IXGRP | S_IXOTH) == 0) ||
           error_errno(error, "cannot make %s traversable", dir);
}

static bool empty_as_owner(const char *dir, const struct stat *status, struct error *error)
{
    const struct job_user owner = {status->st_uid, status->st_gid};
    struct strings names = {0};
    if (!job_user_impersonate(&owner, error))
        return false;
    chmod(dir, S_IRWXU);
    bool ok = file_list(dir, &names, error);
    for (size_t i = 0; i < names.count; i++)
        ok &= file_remove_tree(path_in(dir, names.items[i]).text, error);
    job_user_restore(&owner);
    strings_free(&names);
    return ok;
}

bool ownership_set_dir(const char *dir, const struct job_user *user, struct error *error)
{
    if (!user && (geteuid() != 0 || !file_exists(dir)))
        return true;
    struct stat status = {0};
    struct stat parent_status = {0};
    char *parent = path_parent(dir);
    bool ok = file_make_dirs(dir, error) &&
              ((stat(dir, &status) == 0 && stat(parent, &parent_status) == 0) ||
               error_errno(error, "cannot look at %s", dir));
    free(parent);
    if (!ok)
        return false;
    /* The parent's owner also counts as the agent, because NFS may map root to another user. */
    bool has_right_owner = user ? status.st_uid == user->uid
                                : status.st_uid == 0 || status.st_uid == parent_status.st_uid;
    return has_right_owner ||
           (empty_as_owner(dir, &status, error) &&
            (chown(dir, user ? user->uid : 0, user ? user->gid : getegid()) == 0 ||
             error_errno(error, "cannot change the owner of %s", dir)));
}

static bool give_contents(const char *dir, const struct job_user *user, struct error *error)
{
    struct strings names = {0};
    bool ok = file_list(dir, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        char *path = path_join(dir, names.items[i]);
        ok = (!file_is_dir(path) || give_contents(path, user, error)) &&
             (lchown(path, user->uid, user->gid) == 0 ||
              error_errno(error, "cannot give %s to the job user", path));
        free(path);
    }
    strings_free(&names);
    return ok;
}

bool ownership_give_workspace(const char *workspace, const struct job_user *user,
                              struct error *error)
{
    return !user ||
           (give_contents(workspace, user, error) && ownership_allow_traversal(workspace, error));
}

/* This goes by the owner on disk, because a previous agent may have had another job user. */
static bool remove_if_job_owned(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid == 0)
        return true;
    return empty_as_owner(path, &status, error) &&
           (rmdir(path) == 0 || error_errno(error, "cannot remove %s", path));
}

bool ownership_remove_tree(const char *dir, struct error *error)
{
    struct stat status;
    struct strings names = {0};
    bool ok = true;
    if (geteuid() == 0 && lstat(dir, &status) == 0 && S_ISDIR(status.st_mode)) {
        if (status.st_uid != 0)
            return remove_if_job_owned(dir, error);
        if (status.st_mode & S_IXOTH)
            ok = file_list(dir, &names, error);
    }
    for (size_t i = 0; i < names.count; i++)
        ok &= remove_if_job_owned(path_in(dir, names.items[i]).text, error);
    strings_free(&names);
    return ok && file_remove_tree(dir, error);
}
