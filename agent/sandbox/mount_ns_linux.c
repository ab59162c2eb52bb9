/*
 * If the agent lacks the privilege to create a mount namespace, it first creates a user namespace.
 *
 * A fixed path that does not exist on the host has no mount point. In that case the nearest
 * existing ancestor is covered with a tmpfs, which contains a bind mount of each original
 * entry as well as the new path.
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

static bool write_proc_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool ok = fd >= 0 && file_write_all(fd, text, strlen(text));
    file_close(&fd);
    return ok;
}

/* The job keeps its own ids, so it loses the namespace's capabilities when it calls exec. */
static bool enter_user_namespace(void)
{
    char *user = mem_printf("%u %u 1", geteuid(), geteuid());
    char *group = mem_printf("%u %u 1", getegid(), getegid());
    bool ok = unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
              write_proc_file("/proc/self/setgroups", "deny") &&
              write_proc_file("/proc/self/uid_map", user) &&
              write_proc_file("/proc/self/gid_map", group);
    free(user);
    free(group);
    return ok;
}

/* With slave propagation, the job sees the host's later mounts, but not the other way round. */
static bool enter_namespace(const struct job_user *user)
{
    /* A new user namespace would have no mapping for the job user's id. */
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

static bool bind_mount(const char *from, const char *to)
{
    return mount(from, to, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool bind_entry(const char *from, const char *to)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (lstat(from, &status) != 0)
        return true; /* it has been removed, or it is a mount that the job could not use anyway */
    if (S_ISLNK(status.st_mode))
        return readlink(from, target, sizeof(target) - 1) < 0 || symlink(target, to) == 0;
    int made = S_ISDIR(status.st_mode) ? mkdir(to, 0700) : mknod(to, S_IFREG | 0600, 0);
    return made == 0 && (bind_mount(from, to) || errno == ENOENT);
}

/* Mounts a tmpfs on scratch_dir, and binds each entry of dir into it, except for `skipped`. */
static bool replicate_dir(const char *dir, const char *skipped, const char *scratch_dir,
                          struct error *error)
{
    struct strings names = {0};
    struct stat status;
    /* The tmpfs is unbindable, because scratch_dir is probably below one of the entries. */
    bool ok = (stat(dir, &status) == 0 &&
               mount("tmpfs", scratch_dir, "tmpfs", MS_NOSUID | MS_NODEV, NULL) == 0 &&
               mount(NULL, scratch_dir, NULL, MS_UNBINDABLE, NULL) == 0 &&
               chmod(scratch_dir, status.st_mode & ALLPERMS) == 0) ||
              error_errno(error, "cannot mount a tmpfs");
    ok = ok && file_list(dir, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        struct path entry = path_in(dir, names.items[i]);
        ok = text_equal(names.items[i], skipped) ||
             bind_entry(entry.text, path_in(scratch_dir, names.items[i]).text) ||
             error_errno(error, "cannot bind %s", entry.text);
    }
    strings_free(&names);
    return ok;
}

/*
 * Moves the tmpfs on top of dir. The root needs pivot_root(), because a mount on top of it has no
 * effect, and after chroot() the job could not create namespaces of its own.
 */
static bool mount_over(const char *dir, const char *scratch_dir)
{
    if (mount(NULL, scratch_dir, NULL, MS_PRIVATE, NULL) != 0)
        return false;
    if (!text_equal(dir, "/"))
        return mount(scratch_dir, dir, NULL, MS_MOVE, NULL) == 0;
    if (chdir(scratch_dir) != 0)
        return false;
    if (syscall(SYS_pivot_root, ".", ".") == 0)
        return umount2(".", MNT_DETACH) == 0;
    /* A host that runs from its initial RAM disk cannot pivot. */
    return mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0;
}

static bool mount_at_new_path(const struct mount_ns *mounts, const char *dir, struct error *error)
{
    char *base = path_parent(mounts->path);
    while (!file_is_dir(base) && !text_equal(base, "/")) {
        char *parent = path_parent(base);
        free(base);
        base = parent;
    }
    const char *rest = mounts->path + strlen(base);
    rest += strspn(rest, "/");
    char *first = mem_strndup(rest, strcspn(rest, "/"));
    char real[PATH_MAX];
    struct path mount_point = path_in(mounts->scratch_dir, rest);
    bool ok = (realpath(base, real) || error_errno(error, "cannot find %s", base)) &&
              replicate_dir(real, first, mounts->scratch_dir, error) &&
              file_make_dirs(mount_point.text, error) &&
              ((bind_mount(dir, mount_point.text) && mount_over(real, mounts->scratch_dir)) ||
               error_errno(error, "cannot mount over %s", real));
    free(first);
    free(base);
    return ok;
}

static bool mount_at_path(const struct mount_ns *mounts, const char *dir, struct error *error)
{
    struct stat status;
    if (lstat(mounts->path, &status) != 0 || !S_ISDIR(status.st_mode))
        return mount_at_new_path(mounts, dir, error);
    char *real = realpath(mounts->path, NULL);
    bool holds_workspace = real && text_starts_with(dir, path_in(real, "").text);
    free(real);
    if (holds_workspace)
        return error_set(error, ERROR_INVALID, "it would hide the agent's data directory");
    return bind_mount(dir, mounts->path) || error_errno(error, "cannot mount over it");
}

/*
 * The job chooses the path, so root resolves it with the job user's permissions. Set-user-id
 * programs are disabled, as they are in a user namespace. Otherwise `su` would trust a workspace
 * that is mounted at /etc.
 */
static bool limit_to_user(const struct job_user *user, struct error *error)
{
    return !user || (((job_user_join_groups(user) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
                      error_errno(error, "cannot become the job user")) &&
                     job_user_impersonate(user, error));
}

bool mount_ns_enter(const struct mount_ns *mounts, const char *dir, const struct job_user *user,
                    struct error *error)
{
    if (!enter_namespace(user)) {
        error_errno(error, "the host forbids the mount namespace that 'workspace' needs");
        return error_remedy(error, "allow the agent %s (see docs/files.md), or remove that field",
                            user ? "CAP_SYS_ADMIN" : "unprivileged user namespaces");
    }
    if (!limit_to_user(user, error))
        return false;
    for (size_t i = 0; i < mounts->hidden.count; i++) {
        if (mount("tmpfs", mounts->hidden.items[i], "tmpfs", MS_RDONLY, NULL) != 0)
            return error_errno(error, "cannot hide %s from the job", mounts->hidden.items[i]);
    }
    if (mounts->path && !mount_at_path(mounts, dir, error)) {
        error_prefix(error, "the workspace cannot be at %.100s", mounts->path);
        return error_remedy(error, "choose another path");
    }
    return chdir(mounts->path ? mounts->path : dir) == 0 ||
           error_errno(error, "cannot enter the workspace");
}
