#include "common/os/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"

static bool report_holder(const char *path, struct error *error)
{
    char *holder = file_read_trimmed(path_in(path, DATA_DIR_MARKER).text, error);
    error_set(
        error, ERROR_CONFLICT,
        "the data directory %s is in use by process %s; stop it, or choose another with --data",
        path, holder && *holder ? holder : "unknown");
    free(holder);
    return false;
}

static bool lock(struct data_dir *dir, const char *path, struct error *error)
{
    if (!file_make_durable_dirs(path, error))
        return false;
    dir->lock = open(path_in(path, DATA_DIR_MARKER).text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (dir->lock < 0 || access(path, W_OK) != 0)
        return error_errno(error, "cannot write to the data directory %s", path);
    if (flock(dir->lock, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? report_holder(path, error)
                                    : error_errno(error, "cannot lock the data directory %s", path);

    /* The flock() excludes other processes. The process id is only for report_holder(). */
    if (ftruncate(dir->lock, 0) != 0 || dprintf(dir->lock, "%d\n", (int)getpid()) < 0)
        return error_errno(error, "cannot write to the data directory %s", path);
    dir->path = realpath(path, NULL);
    return dir->path || error_errno(error, "cannot resolve the data directory %s", path);
}

bool data_dir_open(struct data_dir *dir, const char *path, struct error *error)
{
    *dir = (struct data_dir){.lock = -1};
    if (lock(dir, path, error))
        return true;
    if (error->code != ERROR_CONFLICT)
        error_remedy(error, "give --data a directory that this user can write to");
    data_dir_close(dir);
    return false;
}

char *data_dir_make(const struct data_dir *dir, const char *name, struct error *error)
{
    struct path path = path_in(dir->path, name);
    return file_make_durable_dirs(path.text, error) ? mem_strdup(path.text) : NULL;
}

char *data_dir_make_empty(const struct data_dir *dir, const char *name, struct error *error)
{
    if (!file_remove_tree(path_in(dir->path, name).text, error))
        return NULL;
    return data_dir_make(dir, name, error);
}

void data_dir_close(struct data_dir *dir)
{
    file_close(&dir->lock);
    free(dir->path);
    dir->path = NULL;
}
