#include "agent/cache/disk_state.h"

#include <sys/statvfs.h>

#include "common/util/units.h"

/*
 * File systems refuse writes shortly before they report that nothing is left. The margin is a
 * fraction of the capacity, up to a maximum.
 */
#define MARGIN_DIVISOR 64
static const int64_t MAX_MARGIN[] = {[DISK_BYTES] = 16 * MIB, [DISK_INODES] = 8};

struct disk_state disk_state_read(const char *dir)
{
    struct statvfs disk;
    if (statvfs(dir, &disk) != 0)
        return (struct disk_state){0};
    int64_t block = (int64_t)disk.f_frsize;
    return (struct disk_state){{(int64_t)disk.f_blocks * block, (int64_t)disk.f_files},
                               {(int64_t)disk.f_bavail * block, (int64_t)disk.f_favail}};
}

bool disk_state_is_exhausted(const struct disk_state *state, enum disk_resource resource)
{
    int64_t capacity = state->capacity[resource];
    int64_t available = state->available[resource];
    return capacity > 0 && available <= capacity / MARGIN_DIVISOR &&
           available <= MAX_MARGIN[resource];
}
