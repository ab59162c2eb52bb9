#include "agent/os/process_limit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/os/sysfs.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* Once process ids have wrapped around, the kernel leaves the first 300 unused. */
#define RESERVED_IDS 300

/* Returns 0 if the file is missing or holds no number, as pids.max does when there is no limit. */
static int64_t read_number(const char *directory, const char *name)
{
    int64_t number;
    return sysfs_number(directory, name, &number) ? number : 0;
}

/* The fourth field of /proc/loadavg is "RUNNABLE/ALL". */
static int64_t count_all_tasks(void)
{
    char *text = file_read_trimmed("/proc/loadavg", &(struct error){0});
    const char *slash = text ? strchr(text, '/') : NULL;
    int64_t count = slash ? strtoll(slash + 1, NULL, 10) : 0;
    free(text);
    return count;
}

/* A process's task directory has a link for each thread, and two more. */
static int64_t count_tasks_of(uid_t user)
{
    struct strings names = {0};
    int64_t count = 0, id;
    file_list("/proc", &names, &(struct error){0});
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (text_to_int(names.items[i], &id) &&
            stat(path_in(path_in("/proc", names.items[i]).text, "task").text, &status) == 0 &&
            status.st_uid == user)
            count += status.st_nlink > 2 ? (int64_t)status.st_nlink - 2 : 1;
    }
    strings_free(&names);
    return count;
}

static int64_t user_limit_reached(uid_t user, int64_t all_tasks)
{
    struct rlimit rlimit;
    if (user == 0 || getrlimit(RLIMIT_NPROC, &rlimit) != 0 || rlimit.rlim_cur > INT32_MAX)
        return 0;
    int64_t limit = (int64_t)rlimit.rlim_cur;
    /* The first comparison avoids scanning /proc unless the host as a whole is near the limit. */
    return process_limit_is_near(all_tasks, limit) &&
                   process_limit_is_near(count_tasks_of(user), limit)
               ? limit
               : 0;
}

/* Checks a cgroup and its ancestors. Shortens path as it goes. */
static int64_t hierarchy_limit_reached(const char *mount, char *path)
{
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = 0;
        struct path directory = path_in(mount, path);
        int64_t limit = read_number(directory.text, "pids.max");
        if (limit && process_limit_is_near(read_number(directory.text, "pids.current"), limit))
            return limit;
    }
    return 0;
}

/* This covers systemd's TasksMax and container limits. Each line is "NUMBER:CONTROLLERS:PATH". */
static int64_t cgroup_limit_reached(void)
{
    char *text = file_read_trimmed("/proc/self/cgroup", &(struct error){0});
    struct strings lines = {0};
    int64_t limit = 0;
    strings_split(&lines, text ? text : "", '\n');
    for (size_t i = 0; !limit && i < lines.count; i++) {
        char *rest = lines.items[i] + strcspn(lines.items[i], ":");
        if (text_starts_with(rest, "::"))
            limit = hierarchy_limit_reached(CGROUP_ROOT, rest + strlen("::"));
        else if (text_starts_with(rest, ":pids:"))
            limit = hierarchy_limit_reached(CGROUP_ROOT "/pids", rest + strlen(":pids:"));
    }
    strings_free(&lines);
    free(text);
    return limit;
}

static int64_t kernel_limit_reached(int64_t all_tasks)
{
    int64_t ids = read_number("/proc/sys/kernel", "pid_max") - RESERVED_IDS;
    int64_t threads = read_number("/proc/sys/kernel", "threads-max");
    int64_t limit = ids > 0 && ids < threads ? ids : threads;
    return process_limit_is_near(all_tasks, limit) ? limit : 0;
}

int64_t process_limit_reached(uid_t user)
{
    int64_t all_tasks = count_all_tasks();
    int64_t limit = user_limit_reached(user, all_tasks);
    limit = limit ? limit : cgroup_limit_reached();
    return limit ? limit : kernel_limit_reached(all_tasks);
}
