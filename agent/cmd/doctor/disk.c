/* Checks the data directory, or the place where the agent would create it. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/cmd/doctor/checks.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/units.h"

#define DISK "disk"
#define MIN_FREE_INODES 1000

/* Another user, such as root under sudo, may be allowed to do more than the agent's user. */
static void check_owner(struct diagnostics *diagnostics, const char *dir)
{
    struct stat status;
    if (stat(dir, &status) != 0 || status.st_uid == geteuid())
        return;
    char *owner = doctor_user_name(status.st_uid);
    diagnostics_add(
        diagnostics, DISK, DIAGNOSTIC_WARNING,
        "%s belongs to %s, and these checks run as another user; if the agent runs as %s, "
        "run them with 'sudo -u %s'",
        dir, owner, owner, owner);
    free(owner);
}

static bool check_usable(const char *dir, int64_t min_free, struct error *error)
{
    struct statvfs disk = {0};
    statvfs(dir, &disk);
    if (!file_is_dir(dir))
        return error_set(error, ERROR_INVALID, "%s is not a directory", dir);
    if (access(dir, W_OK | X_OK) != 0)
        return error_errno(error, "cannot write to %s", dir);
#ifdef ST_NOEXEC
    if (disk.f_flag & ST_NOEXEC)
        return error_set(error, ERROR_SYSTEM,
                         "the disk of %s is mounted noexec, so a job cannot run its own programs; "
                         "mount it without that, or choose another with --data",
                         dir);
#endif
    int64_t available = file_space_available(dir);
    if (available < min_free)
        return error_set(error, ERROR_NO_SPACE,
                         "%s has %s free, and below %s the agent takes no job; make room there, or "
                         "lower min_free",
                         dir, units_size(available).text, units_size(min_free).text);
    return !disk.f_files || disk.f_favail >= MIN_FREE_INODES ||
           error_set(error, ERROR_NO_SPACE,
                     "the disk of %s has room for only %d more files; remove some", dir,
                     (int)disk.f_favail);
}

void doctor_check_disk(struct diagnostics *diagnostics, const struct agent_settings *settings)
{
    if (!settings->data) {
        diagnostics_add(diagnostics, DISK, DIAGNOSTIC_SKIPPED,
                        "no data directory is named; give the agent's --config, or --data");
        return;
    }
    struct error error;
    char *dir = path_nearest_real(settings->data);
    check_owner(diagnostics, settings->data);
    if (check_usable(dir, settings->min_free, &error))
        diagnostics_add(diagnostics, DISK, DIAGNOSTIC_OK, "%s %s, with %s free", settings->data,
                        file_exists(settings->data) ? "can be written" : "can be created",
                        units_size(file_space_available(dir)).text);
    else
        diagnostics_fault(diagnostics, DISK, error.message,
                          "give --data a directory that this user can write to");
    free(dir);
}
