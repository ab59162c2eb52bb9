#include "agent/os/boot_id.h"

#include <sys/sysctl.h>

#include "common/util/mem.h"

/* kern.boottime would not work as an id, because it changes when the clock is set. */
char *boot_id(void)
{
    char id[64] = "";
    size_t size = sizeof(id) - 1;
    return sysctlbyname("kern.bootsessionuuid", id, &size, NULL, 0) == 0 ? mem_strdup(id) : NULL;
}
