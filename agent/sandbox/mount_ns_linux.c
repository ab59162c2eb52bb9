/*
 * A view is a mount namespace, inside a user namespace where we lack the right to make one.
 *
 * A path that the host lacks has no place to be mounted on. So the last folder on the way that does
 * exist is covered with a likeness in memory: each of its entries bound into it, and the new one.
 */
#include "agent/sandbox/mount_ns.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool ok = fd >= 0 && file_write_all(fd, text, strlen(text));
    file_close(&fd);
    return ok;
}

/* The job keeps its own ids, and so loses the namespace's privileges when it is executed. */
static bool enter_user_namespace(void)
{
    char *user = mem_printf("%u %u 1", geteuid(), geteuid());
    char *group = mem_printf("%u %u 1", getegid(), getegid());
    bool ok = unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
              write_setting("/proc/self/setgroups", "deny") &&
              write_setting("/proc/self/uid_map", user) &&
              write_setting("/proc/self/gid_map", group);
    free(user);
    free(group);
    return ok;
}

/* As a slave it still sees what the host mounts later, and the host sees nothing of ours. */
static bool enter_namespace(const struct job_user *user)
{
    /* A user namespace of ours would have no id for the job user. */
    return (unshare(CLONE_NEWNS) == 0 || (!user && enter_user_namespace())) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

bool mount_ns_is_possible(const struct job_user *user)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(!enter_namespace(user));
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

static bool bind(const char *from, const char *to)
{
    return mount(from, to, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool copy_entry(const char *from, const char *to)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (lstat(from, &status) != 0)
        return true; /* it has gone, or is a mount that we could not use either */
    if (S_ISLNK(status.st_mode))
        return readlink(from, target, sizeof(target) - 1) < 0 || symlink(target, to) == 0;
    int made = S_ISDIR(status.st_mode) ? mkdir(to, 0700) : mknod(to, S_IFREG | 0600, 0);
    return made == 0 && (bind(from, to) || errno == ENOENT);
}

/* Fills the stage with all of the folder's entries but one. */
static bool make_likeness(const char *folder, const char *left_out, const char *stage,
                          struct error *error)
{
    struct strings names = {0};
    struct stat status;
    /* Unbindable, since the stage is likely to lie below one of the entries. */
    bool ok = (stat(folder, &status) == 0 &&
               mount("tmpfs", stage, "tmpfs", MS_NOSUID | MS_NODEV, NULL) == 0 &&
               mount(NULL, stage, NULL, MS_UNBINDABLE, NULL) == 0 &&
               chmod(stage, status.st_mode & ALLPERMS) == 0) ||
              error_errno(error, "cannot mount a tmpfs");
    ok = ok && file_list(folder, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        struct path entry = path_in(folder, names.items[i]);
        ok = text_equal(names.items[i], left_out) ||
             copy_entry(entry.text, path_in(stage, names.items[i]).text) ||
             error_errno(error, "cannot bind %s", entry.text);
    }
    strings_free(&names);
    return ok;
}

/* A mount over the root would go unseen, and chroot() would deny the job namespaces of its own. */
static bool cover(const char *folder, const char *stage)
{
    if (mount(NULL, stage, NULL, MS_PRIVATE, NULL) != 0)
        return false;
    if (!text_equal(folder, "/"))
        return mount(stage, folder, NULL, MS_MOVE, NULL) == 0;
    if (chdir(stage) != 0)
        return false;
    if (syscall(SYS_pivot_root, ".", ".") == 0)
        return umount2(".", MNT_DETACH) == 0;
    /* A host that runs from its initial RAM disk cannot pivot. */
    return mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0;
}

static bool show_at_new_path(const struct mount_ns *view, const char *folder, struct error *error)
{
    char *base = path_parent(view->path);
    while (!file_is_dir(base) && !text_equal(base, "/")) {
        char *parent = path_parent(base);
        free(base);
        base = parent;
    }
    const char *rest = view->path + strlen(base);
    rest += strspn(rest, "/");
    char *first = mem_strndup(rest, strcspn(rest, "/"));
    char real[PATH_MAX];
    struct path place = path_in(view->stage, rest);
    bool ok = (realpath(base, real) || error_errno(error, "cannot find %s", base)) &&
              make_likeness(real, first, view->stage, error) &&
              file_make_dirs(place.text, error) &&
              ((bind(folder, place.text) && cover(real, view->stage)) ||
               error_errno(error, "cannot mount over %s", real));
    free(first);
    free(base);
    return ok;
}

static bool show_at_path(const struct mount_ns *view, const char *folder, struct error *error)
{
    struct stat status;
    if (lstat(view->path, &status) != 0 || !S_ISDIR(status.st_mode))
        return show_at_new_path(view, folder, error);
    char *real = realpath(view->path, NULL);
    bool holds_workspace = real && text_starts_with(folder, path_in(real, "").text);
    free(real);
    if (holds_workspace)
        return error_set(error, ERROR_INVALID, "it would hide the agent's data folder");
    return bind(folder, view->path) || error_errno(error, "cannot mount over it");
}

/*
 * The job chooses the path, so root follows it with the job's rights. And as in a user namespace,
 * no set-user-id program gains any, or `su` would believe a workspace that is shown at /etc.
 */
static bool limit_to_user(const struct job_user *user, struct error *error)
{
    return !user || (((job_user_join_groups(user) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
                      error_errno(error, "cannot become the job user")) &&
                     job_user_impersonate(user, error));
}

bool mount_ns_enter(const struct mount_ns *view, const char *folder, const struct job_user *user,
                     struct error *error)
{
    if (!enter_namespace(user)) {
        error_errno(error, "the host forbids the mount namespace that 'workspace' needs");
        return error_remedy(error, "allow the agent %s (see docs/files.md), or drop that key",
                            user ? "CAP_SYS_ADMIN" : "unprivileged user namespaces");
    }
    if (!limit_to_user(user, error))
        return false;
    for (size_t i = 0; i < view->hidden.count; i++) {
        if (mount("tmpfs", view->hidden.items[i], "tmpfs", MS_RDONLY, NULL) != 0)
            return error_errno(error, "cannot hide %s from the job", view->hidden.items[i]);
    }
    if (view->path && !show_at_path(view, folder, error)) {
        error_prefix(error, "the workspace cannot be at %.100s", view->path);
        return error_remedy(error, "choose another path");
    }
    return chdir(view->path ? view->path : folder) == 0 ||
           error_errno(error, "cannot enter the workspace");
}
