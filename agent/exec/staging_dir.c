#include "agent/exec/staging_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/job/commit_file.h"
#include "agent/job/spool.h"
#include "agent/os/ownership.h"
#include "common/jobfile/run_spec.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define BLOCK_SIZE 65536

/* The lists end with NULL. Any of the files may be absent. */
struct papers {
    const char *step;
    const char *reads[4];
    const char *writes[4];
    bool reads_inputs;
};

static const struct papers PAPERS[] = {
    {"fetch", {SPOOL_ASSIGNMENT}, {SPOOL_COMMIT}},
    {"unpack", {SPOOL_ASSIGNMENT, SPOOL_SOURCE}, {SPOOL_SHIPPED}, .reads_inputs = true},
    {BUILTIN_SELFTEST, {NULL}, {SPOOL_RESULTS}},
    {"collect",
     {SPOOL_PLAN, SPOOL_SHIPPED, SPOOL_LOG},
     {SPOOL_RESULTS, SPOOL_SUMMARY, SPOOL_REPORTS}},
    {"excerpt", {SPOOL_LOG, SPOOL_RESULTS}, {SPOOL_RESULTS}},
    {"pack", {NULL}, {SPOOL_ARTIFACTS}},
    {NULL},
};

static const struct papers *papers_of(const char *step)
{
    const struct papers *papers = PAPERS;
    while (papers->step && !text_equal(papers->step, step))
        papers++;
    return papers;
}

/* Never waits, as it would for a FIFO that a job has put there. */
static int open_on_desk(const struct plan *plan, const char *name, int flags)
{
    if (!job_user_impersonate(plan->user, &(struct error){0})) {
        errno = EPERM;
        return -1;
    }
    int fd =
        open(path_in(plan->desk, name).text, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    int number = errno;
    job_user_restore(plan->user);
    errno = number;
    return fd;
}

/* Only a plain file, and only as much as it has now. On failure errno says why. */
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

static bool hand_out(const struct plan *plan, const char *name, struct error *error)
{
    int from = open(name, O_RDONLY | O_CLOEXEC);
    if (from < 0 && errno == ENOENT)
        return true;
    int to = from < 0 ? -1 : open_on_desk(plan, name, O_WRONLY | O_CREAT | O_EXCL);
    bool ok = copy(from, to) || error_errno(error, "cannot copy '%s' for the job user", name);
    file_close(&from);
    file_close(&to);
    return ok;
}

static bool take_back(const struct plan *plan, const char *name, struct error *error)
{
    int from = open_on_desk(plan, name, O_RDONLY);
    if (from < 0 && errno == ENOENT)
        return true;
    char *draft = mem_printf("%s.part", name);
    int to = from < 0 ? -1 : open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = (copy(from, to) && rename(draft, name) == 0) ||
              error_errno(error, "cannot copy '%s' from the job user", name);
    unlink(draft);
    file_close(&from);
    file_close(&to);
    free(draft);
    return ok;
}

bool desk_lay(const struct plan *plan, const char *step, struct error *error)
{
    if (!plan->desk)
        return true;
    const struct papers *papers = papers_of(step);
    bool ok = ownership_remove_tree(plan->desk, error) && ownership_set_dir(plan->desk, plan->user, error);
    for (const char *const *name = papers->reads; ok && *name; name++)
        ok = hand_out(plan, *name, error);
    for (size_t i = 0, more = papers->reads_inputs; ok && more; i++) {
        char *name = mem_printf(SPOOL_INPUT, i);
        more = file_exists(name);
        ok = hand_out(plan, name, error);
        free(name);
    }
    return ok;
}

bool desk_clear(const struct plan *plan, const char *step, struct error *error)
{
    if (!plan->desk)
        return true;
    bool ok = true;
    for (const char *const *name = papers_of(step)->writes; ok && *name; name++)
        ok = take_back(plan, *name, error);
    return ownership_remove_tree(plan->desk, error) && ok;
}
