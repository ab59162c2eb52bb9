#include "common/git/git.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/git/git_url.h"
#include "common/os/file.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define OUTPUT_LIMIT GIB
#define COMPLAINT_LIMIT (64 * KIB)
/* GitHub, GitLab and Gitea take a token as the password of any user. */
#define TOKEN_USER "x-access-token"

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

/* Of the agent's own settings for git, only those on how to reach a server stay. */
static const char *const KEPT[] = {
    "GIT_SSL_",           "GIT_SSH_COMMAND=",   "GIT_PROXY_",          "GIT_EXEC_PATH=",
    "GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM="};

static const char *const VARIABLES[][2] = {
    {"LC_ALL", "C"}, /* since we read its messages */
    {"GIT_ALLOW_PROTOCOL", "http:https:ssh:git:file"},
    {"GIT_TERMINAL_PROMPT", "0"},
    {"GIT_ASKPASS", ""},
    {"GIT_LFS_SKIP_SMUDGE", "1"},
};

static const char *const SETTINGS[] = {
    "core.hooksPath=/dev/null", "core.fsmonitor=",
    "core.autocrlf=false",      "protocol.version=2",
    "gc.autoDetach=false",      "maintenance.autoDetach=false", /* within the mirror's lock */
    "http.lowSpeedLimit=1",     "http.lowSpeedTime=120",
};

/* The first that git's complaint contains. */
static const struct {
    const char *words;
    enum error_code code;
} SYMPTOMS[] = {
    {"No space left", ERROR_SYSTEM},
    {"couldn't find remote ref", ERROR_NOT_FOUND},
    {"invalid refspec", ERROR_NOT_FOUND},
    {"not our ref", ERROR_NOT_FOUND},
    {"unadvertised object", ERROR_NOT_FOUND},
    {"Authentication failed", ERROR_REFUSED},
    {"could not read Username", ERROR_REFUSED},
    {"could not read Password", ERROR_REFUSED},
    {"Permission denied (", ERROR_REFUSED},
    {"returned error: 408", ERROR_UNREACHABLE},
    {"returned error: 429", ERROR_UNREACHABLE},
    {"returned error: 3", ERROR_REFUSED},
    {"returned error: 4", ERROR_REFUSED},
    {"' not found", ERROR_REFUSED},
    {"epository not found", ERROR_REFUSED},
    {"could not be found", ERROR_REFUSED},
    {"does not appear to be a git repository", ERROR_REFUSED},
    {"is this a git repository", ERROR_REFUSED},
    {"repository not exported", ERROR_REFUSED},
    {"' not allowed", ERROR_REFUSED},
    {"unable to access", ERROR_UNREACHABLE},
    {"unable to connect", ERROR_UNREACHABLE},
    {"unable to look up", ERROR_UNREACHABLE},
    {"Could not read from remote", ERROR_UNREACHABLE},
    {"RPC failed", ERROR_UNREACHABLE},
    {"early EOF", ERROR_UNREACHABLE},
    {"hung up unexpectedly", ERROR_UNREACHABLE},
    {"Connection reset", ERROR_UNREACHABLE},
};

static bool is_kept(const char *variable)
{
    for (size_t i = 0; i < ARRAY_SIZE(KEPT); i++) {
        if (text_starts_with(variable, KEPT[i]))
            return true;
    }
    return !text_starts_with(variable, "GIT_");
}

static void add_ssh_options(const char *options)
{
    const char *before = getenv("GIT_SSH_COMMAND");
    char *command = mem_printf("%s %s", before && *before ? before : "ssh", options);
    setenv("GIT_SSH_COMMAND", command, true);
    free(command);
}

void git_prepare(const char *known_hosts)
{
    struct strings unwanted = {0};
    for (char **variable = environ; *variable; variable++) {
        if (!is_kept(*variable))
            strings_take(&unwanted, mem_strndup(*variable, strcspn(*variable, "=")));
    }
    for (size_t i = 0; i < unwanted.count; i++)
        unsetenv(unwanted.items[i]);
    strings_free(&unwanted);
    for (size_t i = 0; i < ARRAY_SIZE(VARIABLES); i++)
        setenv(VARIABLES[i][0], VARIABLES[i][1], true);

    /* A shell reads the command, so paths reach it as variables. A service may have no home. */
    setenv("CI_FARM_KNOWN_HOSTS", known_hosts, true);
    add_ssh_options("-o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30 "
                    "-o StrictHostKeyChecking=accept-new "
                    "-o \"UserKnownHostsFile=\\\"$CI_FARM_KNOWN_HOSTS\\\" ~/.ssh/known_hosts\"");
}

/* ---- In the child ---- */

static void add_setting(struct strings *argv, const char *setting)
{
    strings_add(argv, "-c");
    strings_add(argv, setting);
}

static bool is_key(const char *credential)
{
    return text_starts_with(credential, "-----BEGIN");
}

static void offer_password(const struct git_login *login, struct strings *argv)
{
    char *origin = git_url_origin(login->url);
    char *pair = text_trimmed(login->credential, strlen(login->credential));
    char *colon = strchr(pair, ':');
    if (colon)
        *colon = '\0';
    setenv("CI_FARM_GIT_USER", colon ? pair : TOKEN_USER, true);
    setenv("CI_FARM_GIT_PASSWORD", colon ? colon + 1 : pair, true);
    add_setting(argv, "credential.helper="); /* or one of the agent's might store it */
    strings_add(argv, "-c");
    strings_take(argv, mem_printf("credential.%s.helper=!f() { [ \"$1\" != get ] || printf "
                                  "'username=%%s\\npassword=%%s\\n' \"$CI_FARM_GIT_USER\" "
                                  "\"$CI_FARM_GIT_PASSWORD\"; }; f",
                                  origin));
    /* Once git has the password, it stays with the connection's handle wherever that goes next. */
    add_setting(argv, "http.followRedirects=false");
    free(pair);
    free(origin);
}

static _Noreturn void become_git(const struct git_call *call, int output, int complaint)
{
    struct strings argv = {0};
    strings_add(&argv, "git");
    for (size_t i = 0; i < ARRAY_SIZE(SETTINGS); i++)
        add_setting(&argv, SETTINGS[i]);
    if (call->login && is_key(call->login->credential)) {
        setenv("CI_FARM_GIT_KEY", call->login->key_file, true);
        add_ssh_options("-o IdentitiesOnly=yes -i \"$CI_FARM_GIT_KEY\"");
    } else if (call->login && git_url_transport(call->login->url) == GIT_HTTP) {
        offer_password(call->login, &argv);
    }
    for (const char *const *word = call->words; *word; word++)
        strings_add(&argv, *word);
    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(complaint, STDERR_FILENO) >= 0 &&
        chdir(call->folder) == 0)
        execvp(argv.items[0], argv.items);
    fprintf(stderr, "git cannot be run (%s); install it on the host\n", strerror(errno));
    _exit(127);
}

/* ---- In the parent ---- */

/* ssh takes no key with carriage returns, or without a final newline. */
static bool write_key(const struct git_login *login, struct error *error)
{
    struct buffer key = {0};
    for (const char *at = login->credential; *at; at++) {
        if (*at != '\r')
            buffer_add_char(&key, *at);
    }
    buffer_add_char(&key, '\n');
    int fd = open(login->key_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = (fd >= 0 && file_write_all(fd, key.data, key.length)) ||
              error_set(error, ERROR_SYSTEM, "cannot write the key: %s", strerror(errno));
    file_close(&fd);
    buffer_free(&key);
    return ok;
}

/* Git starts with the cause, and goes on to advice that is meant for someone at a terminal. */
static bool explain(const char *complaint, struct error *error)
{
    enum error_code code = ERROR_SYSTEM;
    for (size_t i = ARRAY_SIZE(SYMPTOMS); i-- > 0;) {
        if (strstr(complaint, SYMPTOMS[i].words))
            code = SYMPTOMS[i].code;
    }
    const char *cause = complaint;
    while ((text_starts_with(cause, "Warning:") || text_starts_with(cause, "warning:")) &&
           strchr(cause, '\n'))
        cause = strchr(cause, '\n') + 1;
    cause += text_starts_with(cause, "fatal: ") ? strlen("fatal: ") : 0;
    char *line = text_trimmed(cause, strcspn(cause, "\n"));
    char *safe = text_printable(line);
    error_set(error, code, "%.200s", *safe ? safe : "git failed without a word");
    free(safe);
    free(line);
    return false;
}

static bool run(const struct git_call *call, FILE *complaints, struct error *error)
{
    int output[2] = {-1, -1};
    pid_t child = complaints && file_open_pipe(output) ? fork() : -1;
    if (child == 0)
        become_git(call, output[1], fileno(complaints));
    file_close(&output[1]);
    if (child < 0) {
        file_close(&output[0]);
        return error_set(error, ERROR_SYSTEM, "cannot start git: %s", strerror(errno));
    }
    struct buffer said = {0};
    int status = -1;
    file_read_to_end(output[0], OUTPUT_LIMIT, call->output ? call->output : &said);
    file_close(&output[0]);
    waitpid(child, &status, 0);
    buffer_truncate(&said, 0);
    if (status != 0 && lseek(fileno(complaints), 0, SEEK_SET) == 0)
        file_read_to_end(fileno(complaints), COMPLAINT_LIMIT, &said);
    bool ok = status == 0 || explain(buffer_text(&said), error);
    buffer_free(&said);
    return ok;
}

bool git_run(const struct git_call *call, struct error *error)
{
    bool has_key = call->login && is_key(call->login->credential);
    FILE *complaints = tmpfile();
    bool ok = (!has_key || write_key(call->login, error)) && run(call, complaints, error);
    if (has_key)
        unlink(call->login->key_file);
    if (complaints)
        fclose(complaints);
    return ok;
}
