#include "agent/sandbox/job_user_check.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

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

/* ---- In the child, as the job user ---- */

static bool can_access(const char *path, int rights, struct error *error)
{
    if (!path || access(path, rights) == 0)
        return true;
    error_errno(error, "cannot use %s", path);
    return error_remedy(error, "open it and the directories above it to that user, or move it");
}

static bool cannot_read(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || (status.st_uid != getuid() && access(path, R_OK) != 0))
        return true;
    return error_set(error, ERROR_INVALID,
                     "can read the token in %s; make it root's, with mode 600", path);
}

/* In a sticky directory, such as /tmp, a user cannot rename another user's files. */
static bool cannot_replace(const char *path, bool is_ancestor, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 &&
        (status.st_uid == getuid() ||
         (access(path, W_OK) == 0 && !(is_ancestor && status.st_mode & S_ISVTX))))
        return error_set(error, ERROR_INVALID,
                         "can change %s, on which the agent relies; make it root's, and writable "
                         "by root alone",
                         path);
    char *parent = path_parent(path);
    bool ok = text_equal(parent, path) || cannot_replace(parent, true, error);
    free(parent);
    return ok;
}

static bool check_helpers(const char *dir, struct error *error)
{
    struct strings names = {0};
    bool ok = can_access(dir, R_OK | X_OK, error) && file_list(dir, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        struct path path = path_in(dir, names.items[i]);
        int rights = text_starts_with(names.items[i], "ci-") ? X_OK : R_OK;
        ok = can_access(path.text, rights, error) && cannot_replace(path.text, false, error);
    }
    strings_free(&names);
    return ok;
}

static bool check_as_user(const struct job_user_check *check, struct error *error)
{
    bool is_new = !file_exists(check->data);
    char *data = path_nearest_real(check->data);
    /* The agent makes its own directory traversable, but does not change those above it. */
    char *ancestor = is_new ? mem_strdup(data) : path_parent(data);
    char *token = check->token_file ? realpath(check->token_file, NULL) : NULL;
    char *helpers = path_installed(HELPER_PROGRAMS_DIR, error);
    bool ok = helpers &&
              (job_user_become(check->user) || error_errno(error, "cannot be switched to") ||
               error_remedy(error, ROOT_REMEDY)) &&
              can_access(ancestor, X_OK, error) && check_helpers(helpers, error) &&
              can_access(check->setup, R_OK, error) && cannot_replace(data, is_new, error) &&
              (!token || cannot_read(token, error)) &&
              cannot_read(path_in(data, AGENT_IDENTITY_FILE).text, error);
    free(helpers);
    free(token);
    free(ancestor);
    free(data);
    return ok;
}

/* ---- In the parent, as root ---- */

static bool wait_for_check(pid_t child, int error_pipe, struct error *error)
{
    struct buffer message = {0};
    int status = -1;
    file_read_to_end(error_pipe, sizeof(error->message), &message);
    bool can_signal = kill(child, 0) == 0 || errno != EPERM;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0)
        error_set(error, ERROR_INVALID, "%s",
                  message.length ? message.data : "could not be checked");
    else if (!can_signal)
        error_set(error, ERROR_INVALID, "has processes that the agent may not kill; " ROOT_REMEDY);
    buffer_free(&message);
    return status == 0 && can_signal;
}

bool job_user_check_run(const struct job_user_check *check, struct error *error)
{
    int error_pipe[2] = {-1, -1};
    struct error failure;
    pid_t child = file_open_pipe(error_pipe) ? fork() : -1;
    if (child == 0) {
        if (check_as_user(check, &failure))
            _exit(EXIT_PASSED);
        file_write_all(error_pipe[1], failure.message, strlen(failure.message));
        _exit(EXIT_BAD_INPUT);
    }
    file_close(&error_pipe[1]);
    bool ok = child > 0 ? wait_for_check(child, error_pipe[0], &failure) ||
                              error_set(error, failure.code, "the job user '%.100s' %s",
                                        check->name, failure.message)
                        : error_errno(error, "cannot start a process");
    file_close(&error_pipe[0]);
    return ok;
}
