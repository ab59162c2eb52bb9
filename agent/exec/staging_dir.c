#include "agent/exec/staging_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/job/spool.h"
#include "agent/os/ownership.h"
#include "common/jobfile/run_spec.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define BLOCK_SIZE 65536

/* The spool files that one step uses. The lists end with NULL, and any file may be missing. */
struct step_files {
    const char *step;
    const char *reads[4];
    const char *writes[4];
    bool reads_inputs;
};

static const struct step_files STEP_FILES[] = {
    {"fetch", {SPOOL_ASSIGNMENT}, {SPOOL_COMMIT}},
    {"unpack", {SPOOL_ASSIGNMENT, SPOOL_SOURCE}, {SPOOL_PREEXISTING}, .reads_inputs = true},
    {BUILTIN_SELFTEST, {NULL}, {SPOOL_RESULTS}},
    {"collect",
     {SPOOL_PLAN, SPOOL_PREEXISTING, SPOOL_LOG},
     {SPOOL_RESULTS, SPOOL_SUMMARY, SPOOL_REPORTS}},
    {"excerpt", {SPOOL_LOG, SPOOL_RESULTS}, {SPOOL_RESULTS}},
    {"pack", {NULL}, {SPOOL_ARTIFACTS}},
    {NULL},
};

static const struct step_files *files_of(const char *step)
{
    const struct step_files *files = STEP_FILES;
    while (files->step && !text_equal(files->step, step))
        files++;
    return files;
}

/* Opens the file as the job user. It does not block, even if the job has put a FIFO there. */
static int open_staged(const struct plan *plan, const char *name, int flags)
{
    if (!job_user_impersonate(plan->sandbox.user, &(struct error){0})) {
        errno = EPERM;
        return -1;
    }
    int fd = open(path_in(plan->staging_dir, name).text,
                  flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    int saved_errno = errno;
    job_user_restore(plan->sandbox.user);
    errno = saved_errno;
    return fd;
}

/* Copies a regular file, up to the size that it has at the start. Sets errno on failure. */
static bool copy(int from, int to)
{
    char block[BLOCK_SIZE];
    struct stat status;
    if (from < 0 || to < 0 || fstat(from, &status) != 0)
        return false;
    errno = EINVAL;
    bool ok = S_ISREG(status.st_mode);
    for (int64_t done = 0; ok && done < status.st_size; done += BLOCK_SIZE) {
        size_t length =
            status.st_size - done < BLOCK_SIZE ? (size_t)(status.st_size - done) : BLOCK_SIZE;
        ok = file_read_at(from, block, length, done) && file_write_all(to, block, length);
    }
    return ok;
}

static bool copy_in(const struct plan *plan, const char *name, struct error *error)
{
    int from = open(name, O_RDONLY | O_CLOEXEC);
    if (from < 0 && errno == ENOENT)
        return true;
    int to = from < 0 ? -1 : open_staged(plan, name, O_WRONLY | O_CREAT | O_EXCL);
    bool ok = copy(from, to) || error_errno(error, "cannot copy '%s' for the job user", name);
    file_close(&from);
    file_close(&to);
    return ok;
}

static bool copy_out(const struct plan *plan, const char *name, struct error *error)
{
    int from = open_staged(plan, name, O_RDONLY);
    if (from < 0 && errno == ENOENT)
        return true;
    char *temporary = mem_printf("%s.part", name);
    int to = from < 0 ? -1 : open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = (copy(from, to) && rename(temporary, name) == 0) ||
              error_errno(error, "cannot copy '%s' from the job user", name);
    unlink(temporary);
    file_close(&from);
    file_close(&to);
    free(temporary);
    return ok;
}

bool staging_dir_copy_in(const struct plan *plan, const char *step, struct error *error)
{
    if (!plan->staging_dir)
        return true;
    const struct step_files *files = files_of(step);
    bool ok = ownership_remove_tree(plan->staging_dir, error) &&
              ownership_set_dir(plan->staging_dir, plan->sandbox.user, error);
    for (const char *const *name = files->reads; ok && *name; name++)
        ok = copy_in(plan, *name, error);
    for (size_t i = 0, more = files->reads_inputs; ok && more; i++) {
        char *name = mem_printf(SPOOL_INPUT, i);
        more = file_exists(name);
        ok = copy_in(plan, name, error);
        free(name);
    }
    return ok;
}

bool staging_dir_copy_out(const struct plan *plan, const char *step, struct error *error)
{
    if (!plan->staging_dir)
        return true;
    bool ok = true;
    for (const char *const *name = files_of(step)->writes; ok && *name; name++)
        ok = copy_out(plan, *name, error);
    return ownership_remove_tree(plan->staging_dir, error) && ok;
}
