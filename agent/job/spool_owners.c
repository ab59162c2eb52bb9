#include "agent/job/spool_owners.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"

#define SPOOL_OWNERS "owners"

static struct flock lock_for(enum spool_owner role)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = role, .l_len = 1};
}

int spool_owner_register(int spool_fd, enum spool_owner role)
{
    struct flock lock = lock_for(role);
    int fd = openat(spool_fd, SPOOL_OWNERS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && fcntl(fd, F_SETLK, &lock) != 0)
        file_close(&fd);
    return fd;
}

pid_t spool_owner_find(const char *spool, enum spool_owner role)
{
    struct flock lock = lock_for(role);
    int fd = open(path_in(spool, SPOOL_OWNERS).text, O_RDWR | O_CLOEXEC);
    bool is_held = fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    file_close(&fd);
    return is_held && lock.l_pid > 0 ? lock.l_pid : 0;
}
