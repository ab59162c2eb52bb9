#include "agent/job/secrets_fd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"

json_t *pouch_take(json_t *assignment)
{
    static const char *const keys[] = {POUCH_SECRETS, POUCH_GIT_CREDENTIAL};
    json_t *pouch = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        json_t *value = json_object_get(assignment, keys[i]);
        if (json_object_size(value) || json_string_length(value)) {
            pouch = pouch ? pouch : json_object();
            json_object_set(pouch, keys[i], value);
        }
        json_object_del(assignment, keys[i]);
    }
    return pouch;
}

static int open_nameless(const char *folder)
{
#ifdef MFD_CLOEXEC
    int in_memory = memfd_create("pouch", MFD_CLOEXEC);
    if (in_memory >= 0)
        return in_memory;
#endif
    struct path name = path_in(folder, "pouch-XXXXXX");
    int fd = mkostemp(name.text, O_CLOEXEC);
    if (fd >= 0)
        unlink(name.text);
    return fd;
}

bool pouch_check(const json_t *pouch, const json_t *names, struct error *error)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && !json_object_get(json_object_get(pouch, POUCH_SECRETS), name))
            return error_set(error, ERROR_NOT_FOUND,
                             "the project no longer has the secret %s; set it, and retry", name);
    }
    return true;
}

int pouch_seal(const json_t *pouch, const char *folder, struct error *error)
{
    int fd = open_nameless(folder);
    if (fd >= 0 && json_dumpfd(pouch, fd, JSON_COMPACT) == 0 && lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    error_errno(error, "cannot pass the job's secrets on");
    file_close(&fd);
    return -1;
}

json_t *pouch_open(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    struct buffer text = {0};
    json_t *pouch = NULL;
    /* Others hold the descriptor too, the launcher for as long as the job runs. */
    if (file_read_to_end(fd, status.st_size, &text) && ftruncate(fd, 0) == 0)
        pouch = json_loadb(buffer_text(&text), text.length, 0, NULL);
    buffer_free(&text);
    return pouch;
}
