/* Most drivers pass over a device whose file they may not open, and say nothing. */
#include <errno.h>
#include <grp.h>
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

/* Those whose names are the prefix and a number. */
static void add_numbered(struct strings *paths, const char *folder, const char *prefix)
{
    struct strings names = {0};
    file_list(folder, &names, &(struct error){0});
    for (size_t i = 0; i < names.count; i++) {
        int64_t number;
        if (text_starts_with(names.items[i], prefix) &&
            text_to_int(names.items[i] + strlen(prefix), &number) && number >= 0)
            strings_take(paths, path_join(folder, names.items[i]));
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

/* It opens nothing, which could wake a card or hang. A cgroup's denial is EPERM, and is meant. */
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

static void add_denial(struct checkup *checkup, const char *path, const char *name)
{
    struct stat status = {0};
    const struct group *group = stat(path, &status) == 0 ? getgrgid(status.st_gid) : NULL;
    bool is_for_group = (status.st_mode & S_IRGRP) && (status.st_mode & S_IWGRP);
    char *remedy =
        group && status.st_gid && is_for_group
            ? mem_printf("run 'usermod -aG %s %s', and restart the agent", group->gr_name, name)
            : mem_printf("give it mode 660 and a group that %s is in, by a rule of udev's", name);
    checkup_add(checkup, PERMISSIONS, CHECKUP_FAULT, "%s may not open %s; %s", name, path, remedy);
    free(remedy);
}

void doctor_check_permissions(struct checkup *checkup, const struct job_user *user,
                              const char *name)
{
    struct strings paths = {0};
    size_t denied = 0;
    list_device_files(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (is_denied(paths.items[i], user)) {
            add_denial(checkup, paths.items[i], name);
            denied++;
        }
    }
    if (!paths.count)
        checkup_add(checkup, PERMISSIONS, CHECKUP_SKIPPED, "/dev has no file of a GPU");
    else if (!denied)
        checkup_add(checkup, PERMISSIONS, CHECKUP_OK, "%s may open the %zu file%s of GPUs in /dev",
                    name, paths.count, text_plural((int64_t)paths.count));
    strings_free(&paths);
}
