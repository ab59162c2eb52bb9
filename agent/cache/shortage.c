#include "agent/cache/shortage.h"

#include <fcntl.h>

#include "common/os/file.h"
#include "common/os/path.h"

static const char *const MARKERS[] = {
    [RESOURCE_BYTES] = "exhausted-space",
    [RESOURCE_INODES] = "exhausted-inodes",
    [RESOURCE_PROCESSES] = "exhausted-processes",
};

bool shortage_create_markers(const char *data_directory, struct error *error)
{
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct path path = path_in(data_directory, MARKERS[resource]);
        if (!file_exists(path.text) && !file_overwrite(path.text, "", error))
            return false;
    }
    return true;
}

void shortage_announce(const char *data_directory, enum resource resource)
{
    utimensat(AT_FDCWD, path_in(data_directory, MARKERS[resource]).text, NULL, 0);
}

bool shortage_was_announced(const char *data_directory, enum resource resource,
                            struct timespec *seen)
{
    struct stat status;
    if (stat(path_in(data_directory, MARKERS[resource]).text, &status) != 0)
        return false;
    struct timespec before = *seen;
    *seen = file_modified(&status);
    return before.tv_sec && (seen->tv_sec != before.tv_sec || seen->tv_nsec != before.tv_nsec);
}
