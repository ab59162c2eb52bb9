#include "agent/sandbox/job_user_check.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/client/sync_client.h"
#include "agent/os/helper_programs.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define ROOT_REMEDY "start the agent as root, with all its capabilities (see docs/security.md)"

struct job_user *job_user_check_find(const char *name, struct error *error)
{
    struct job_user *user = job_user_find(name, error);
    if (!user || geteuid() == 0)
        return user;
    free(user);
    error_set(error, ERROR_INVALID,
              "only root may run jobs as '%.100s', and this is user %u; " ROOT_REMEDY
              ", or drop --job-user",
              name, geteuid());
    return NULL;
}

/* ---- As the user ---- */

static bool reaches(const char *path, int rights, struct error *error)
{
    if (!path || access(path, rights) == 0)
        return true;
    error_errno(error, "cannot use %s", path);
    return error_remedy(error, "open it and the folders above it to that user, or move it");
}

static bool cannot_read(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || (status.st_uid != getuid() && access(path, R_OK) != 0))
        return true;
    return error_set(error, ERROR_INVALID,
                     "can read the token in %s; make it root's, with mode 600", path);
}

/* In a sticky folder, such as /tmp, nobody can move what is another's. */
static bool cannot_replace(const char *path, bool is_above, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 &&
        (status.st_uid == getuid() ||
         (access(path, W_OK) == 0 && !(is_above && status.st_mode & S_ISVTX))))
        return error_set(error, ERROR_INVALID,
                         "can change %s, on which the agent relies; make it root's, and writable "
                         "by root alone",
                         path);
    char *parent = path_parent(path);
    bool ok = text_equal(parent, path) || cannot_replace(parent, true, error);
    free(parent);
    return ok;
}

static bool try_helpers(const char *folder, struct error *error)
{
    struct strings names = {0};
    bool ok = reaches(folder, R_OK | X_OK, error) && file_list(folder, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        struct path path = path_in(folder, names.items[i]);
        int rights = text_starts_with(names.items[i], "ci-") ? X_OK : R_OK;
        ok = reaches(path.text, rights, error) && cannot_replace(path.text, false, error);
    }
    strings_free(&names);
    return ok;
}

static bool try_as_user(const struct job_user_check *isolation, struct error *error)
{
    bool is_new = !file_exists(isolation->data);
    char *data = path_nearest_real(isolation->data);
    /* The agent opens the way through its own folder, and no other. */
    char *way = is_new ? mem_strdup(data) : path_parent(data);
    char *token = isolation->token_file ? realpath(isolation->token_file, NULL) : NULL;
    char *helpers = path_installed(HELPER_PROGRAMS_DIR, error);
    bool ok = helpers &&
              (job_user_become(isolation->user) || error_errno(error, "cannot be taken on") ||
               error_remedy(error, ROOT_REMEDY)) &&
              reaches(way, X_OK, error) && try_helpers(helpers, error) &&
              reaches(isolation->setup, R_OK, error) && cannot_replace(data, is_new, error) &&
              (!token || cannot_read(token, error)) &&
              cannot_read(path_in(data, LINK_IDENTITY_FILE).text, error);
    free(helpers);
    free(token);
    free(way);
    free(data);
    return ok;
}

/* ---- As root ---- */

static bool hear_verdict(pid_t child, int report, struct error *error)
{
    struct buffer said = {0};
    int status = -1;
    file_read_to_end(report, sizeof(error->message), &said);
    bool may_end = kill(child, 0) == 0 || errno != EPERM;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0)
        error_set(error, ERROR_INVALID, "%s", said.length ? said.data : "could not be tried out");
    else if (!may_end)
        error_set(error, ERROR_INVALID, "has processes that the agent may not end; " ROOT_REMEDY);
    buffer_free(&said);
    return status == 0 && may_end;
}

bool job_user_check_run(const struct job_user_check *isolation, struct error *error)
{
    int report[2] = {-1, -1};
    struct error fault;
    pid_t child = file_open_pipe(report) ? fork() : -1;
    if (child == 0) {
        if (try_as_user(isolation, &fault))
            _exit(EXIT_PASSED);
        file_write_all(report[1], fault.message, strlen(fault.message));
        _exit(EXIT_BAD_INPUT);
    }
    file_close(&report[1]);
    bool ok = child > 0 ? hear_verdict(child, report[0], &fault) ||
                              error_set(error, fault.code, "the job user '%.100s' %s",
                                        isolation->name, fault.message)
                        : error_errno(error, "cannot start a process");
    file_close(&report[0]);
    return ok;
}
