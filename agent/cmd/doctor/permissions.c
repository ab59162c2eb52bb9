/* Checks access to the GPUs' device files. Most drivers silently skip an inaccessible device. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/cmd/doctor/checks.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define PERMISSIONS "permissions"

char *doctor_user_name(uid_t uid)
{
    const struct passwd *account = getpwuid(uid);
    return account ? mem_strdup(account->pw_name) : mem_printf("#%u", uid);
}

/* Appends the files in dir whose names consist of the prefix and a number. */
static void add_numbered(struct strings *paths, const char *dir, const char *prefix)
{
    struct strings names = {0};
    file_list(dir, &names, &(struct error){0});
    for (size_t i = 0; i < names.count; i++) {
        int64_t number;
        if (text_starts_with(names.items[i], prefix) &&
            text_to_int(names.items[i] + strlen(prefix), &number) && number >= 0)
            strings_take(paths, path_join(dir, names.items[i]));
    }
    strings_free(&names);
}

static void list_device_files(struct strings *paths)
{
    static const char *const fixed[] = {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/kfd"};
    struct stat status;
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
        if (stat(fixed[i], &status) == 0)
            strings_add(paths, fixed[i]);
    }
    add_numbered(paths, "/dev", "nvidia");
    add_numbered(paths, "/dev/dri", "renderD");
}

/*
 * Does not open the file, which could wake the card or hang. EPERM comes from a cgroup and is
 * intentional, so only EACCES counts.
 */
static bool is_denied(const char *path, const struct job_user *user)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(job_user_become(user) && access(path, R_OK | W_OK) != 0 && errno == EACCES);
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status != 0;
}

static void add_denial(struct diagnostics *diagnostics, const char *path, const char *name)
{
    struct stat status = {0};
    const struct group *group = stat(path, &status) == 0 ? getgrgid(status.st_gid) : NULL;
    bool is_for_group = (status.st_mode & S_IRGRP) && (status.st_mode & S_IWGRP);
    char *remedy =
        group && status.st_gid && is_for_group
            ? mem_printf("run 'usermod -aG %s %s', and restart the agent", group->gr_name, name)
            : mem_printf("give it mode 660 and a group that %s is in, with a udev rule", name);
    diagnostics_add(diagnostics, PERMISSIONS, DIAGNOSTIC_FAULT, "%s may not open %s; %s", name,
                    path, remedy);
    free(remedy);
}

void doctor_check_permissions(struct diagnostics *diagnostics, const struct job_user *user)
{
    char *name = doctor_user_name(user ? user->uid : geteuid());
    struct strings paths = {0};
    size_t denied = 0;
    list_device_files(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (is_denied(paths.items[i], user)) {
            add_denial(diagnostics, paths.items[i], name);
            denied++;
        }
    }
    if (!paths.count)
        diagnostics_add(diagnostics, PERMISSIONS, DIAGNOSTIC_SKIPPED,
                        "/dev has no GPU device files");
    else if (!denied)
        diagnostics_add(diagnostics, PERMISSIONS, DIAGNOSTIC_OK,
                        "%s may open the %zu GPU device file%s in /dev", name, paths.count,
                        text_plural((int64_t)paths.count));
    strings_free(&paths);
    free(name);
}
