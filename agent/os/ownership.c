#include "agent/os/ownership.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"

bool ownership_allow_traversal(const char *folder, struct error *error)
{
    struct stat status;
    return (stat(folder, &status) == 0 &&
            chmod(folder, (status.st_mode & ALLPERMS) | S_IXGRP | S_IXOTH) == 0) ||
           error_errno(error, "cannot open the way through %s", folder);
}

static bool empty_as_owner(const char *folder, const struct stat *status, struct error *error)
{
    const struct job_user owner = {status->st_uid, status->st_gid};
    struct strings names = {0};
    if (!job_user_impersonate(&owner, error))
        return false;
    chmod(folder, S_IRWXU);
    bool ok = file_list(folder, &names, error);
    for (size_t i = 0; i < names.count; i++)
        ok &= file_remove_tree(path_in(folder, names.items[i]).text, error);
    job_user_restore(&owner);
    strings_free(&names);
    return ok;
}

bool ownership_set_dir(const char *folder, const struct job_user *user, struct error *error)
{
    if (!user && (geteuid() != 0 || !file_exists(folder)))
        return true;
    struct stat status = {0};
    struct stat above = {0};
    char *parent = path_parent(folder);
    bool ok = file_make_dirs(folder, error) &&
              ((stat(folder, &status) == 0 && stat(parent, &above) == 0) ||
               error_errno(error, "cannot look at %s", folder));
    free(parent);
    if (!ok)
        return false;
    /* The parent's owner, since a network's file system may give root's files to another. */
    bool is_settled =
        user ? status.st_uid == user->uid : status.st_uid == 0 || status.st_uid == above.st_uid;
    return is_settled || (empty_as_owner(folder, &status, error) &&
                          (chown(folder, user ? user->uid : 0, user ? user->gid : getegid()) == 0 ||
                           error_errno(error, "cannot change the owner of %s", folder)));
}

static bool give_contents(const char *folder, const struct job_user *user, struct error *error)
{
    struct strings names = {0};
    bool ok = file_list(folder, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        char *path = path_join(folder, names.items[i]);
        ok = (!file_is_dir(path) || give_contents(path, user, error)) &&
             (lchown(path, user->uid, user->gid) == 0 ||
              error_errno(error, "cannot give %s to the job user", path));
        free(path);
    }
    strings_free(&names);
    return ok;
}

bool ownership_give_workspace(const char *workspace, const struct job_user *user, struct error *error)
{
    return !user || (give_contents(workspace, user, error) && ownership_allow_traversal(workspace, error));
}

/* By what is on disk, and not by the settings: the agent that lent it may have had others. */
static bool remove_if_lent(const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid == 0)
        return true;
    return empty_as_owner(path, &status, error) &&
           (rmdir(path) == 0 || error_errno(error, "cannot remove %s", path));
}

bool ownership_remove_tree(const char *folder, struct error *error)
{
    struct stat status;
    struct strings names = {0};
    bool ok = true;
    if (geteuid() == 0 && lstat(folder, &status) == 0 && S_ISDIR(status.st_mode)) {
        if (status.st_uid != 0)
            return remove_if_lent(folder, error);
        if (status.st_mode & S_IXOTH)
            ok = file_list(folder, &names, error);
    }
    for (size_t i = 0; i < names.count; i++)
        ok &= remove_if_lent(path_in(folder, names.items[i]).text, error);
    strings_free(&names);
    return ok && file_remove_tree(folder, error);
}
