#include "agent/os/process_limit.h"

#include <sys/resource.h>
#include <sys/sysctl.h>

#include "common/util/mem.h"

int64_t process_limit_reached(uid_t user)
{
    /* Without a buffer, sysctl() gives the size of the user's entries and of a few spare ones. */
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_RUID, (int)user};
    size_t size;
    struct rlimit rlimit;
    if (getrlimit(RLIMIT_NPROC, &rlimit) != 0 || rlimit.rlim_cur > INT32_MAX ||
        sysctl(name, ARRAY_SIZE(name), NULL, &size, NULL, 0) != 0)
        return 0;
    int64_t limit = (int64_t)rlimit.rlim_cur;
    return process_limit_is_near((int64_t)(size / sizeof(struct kinfo_proc)), limit) ? limit : 0;
}
