#include "agent/os/boot_id.h"

#include <sys/sysctl.h>

#include "common/util/mem.h"

/* Not kern.boottime, which moves when the clock is set. */
char *boot_id(void)
{
    char id[64] = "";
    size_t size = sizeof(id) - 1;
    return sysctlbyname("kern.bootsessionuuid", id, &size, NULL, 0) == 0 ? mem_strdup(id) : NULL;
}
