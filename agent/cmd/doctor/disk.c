/* The data folder, or the place where the agent would create it. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/cmd/doctor/checks.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/units.h"

#define DISK "disk"
#define FEWEST_FILES 1000

/* Such as root, through sudo, who may do much that the service's user may not. */
static void check_owner(struct checkup *checkup, const char *folder)
{
    struct stat status;
    if (stat(folder, &status) != 0 || status.st_uid == geteuid())
        return;
    char *owner = doctor_user_name(status.st_uid);
    checkup_add(checkup, DISK, CHECKUP_WARNING,
                "%s is %s's, and these checks are made as another user; if the agent runs as %s, "
                "run them with 'sudo -u %s'",
                folder, owner, owner, owner);
    free(owner);
}

static bool check_use(const char *folder, int64_t min_free, struct error *error)
{
    struct statvfs disk = {0};
    statvfs(folder, &disk);
    if (!file_is_dir(folder))
        return error_set(error, ERROR_INVALID, "%s is no folder", folder);
    if (access(folder, W_OK | X_OK) != 0)
        return error_errno(error, "cannot write to %s", folder);
#ifdef ST_NOEXEC
    if (disk.f_flag & ST_NOEXEC)
        return error_set(error, ERROR_SYSTEM,
                         "the disk of %s is mounted noexec, so a job cannot run its own programs; "
                         "mount it without that, or choose another with --data",
                         folder);
#endif
    int64_t available = file_space_available(folder);
    if (available < min_free)
        return error_set(error, ERROR_NO_SPACE,
                         "%s has %s free, and below %s the agent takes no job; make room there, or "
                         "lower min_free",
                         folder, units_size(available).text, units_size(min_free).text);
    return !disk.f_files || disk.f_favail >= FEWEST_FILES ||
           error_set(error, ERROR_NO_SPACE,
                     "the disk of %s has room for only %d more files; remove some", folder,
                     (int)disk.f_favail);
}

void doctor_check_disk(struct checkup *checkup, const struct agent_settings *settings)
{
    if (!settings->data) {
        checkup_add(checkup, DISK, CHECKUP_SKIPPED,
                    "no data folder is named; give the agent's --config, or --data");
        return;
    }
    struct error error;
    char *folder = path_nearest_real(settings->data);
    check_owner(checkup, settings->data);
    if (check_use(folder, settings->min_free, &error))
        checkup_add(checkup, DISK, CHECKUP_OK, "%s %s, with %s free", settings->data,
                    file_exists(settings->data) ? "can be written" : "can be created",
                    units_size(file_space_available(folder)).text);
    else
        checkup_fault(checkup, DISK, error.message,
                      "give --data a folder that this user can write to");
    free(folder);
}
