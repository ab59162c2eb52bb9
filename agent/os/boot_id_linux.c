#include "agent/os/boot_id.h"

#include "common/os/file.h"

char *boot_id(void)
{
    struct error unknown;
    return file_read_trimmed("/proc/sys/kernel/random/boot_id", &unknown);
}
