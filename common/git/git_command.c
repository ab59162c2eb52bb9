#include "common/git/git_command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/git/git_url.h"
#include "common/os/file.h"
#include "common/util/text.h"

/* GitHub apps require this user name with a token, and the other forges accept any name. */
#define TOKEN_USER "x-access-token"

/* A shell runs these, so they are fixed text and read every path and secret from a variable. */
#define SSH_OPTIONS                                                                                \
    " -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30"                             \
    " -o StrictHostKeyChecking=accept-new"
#define SSH_KNOWN_HOSTS " -o \"UserKnownHostsFile=\\\"$CI_FARM_KNOWN_HOSTS\\\" ~/.ssh/known_hosts\""
#define SSH_KEY " -o IdentitiesOnly=yes -i \"$CI_FARM_GIT_KEY\""
#define CREDENTIAL_HELPER                                                                          \
    "!f() { [ \"$1\" != get ] || printf 'username=%s\\npassword=%s\\n' \"$CI_FARM_GIT_USER\" "     \
    "\"$CI_FARM_GIT_PASSWORD\"; }; f"

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

/* For each daemon, the prefixes of the GIT_* variables that git inherits. */
static const char *const *const INHERITED[] = {
    [GIT_PROFILE_AGENT] = GIT_ARGS("GIT_SSL_", "GIT_PROXY_", "GIT_EXEC_PATH=", "GIT_CONFIG_GLOBAL=",
                                   "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM="),
    [GIT_PROFILE_SERVER] = GIT_ARGS("GIT_SSL_", "GIT_CONFIG_"),
};

static const char *const DAEMON_VARIABLES[] = {
    "LC_ALL=C", /* callers match git's messages */
    "GIT_ALLOW_PROTOCOL=http:https:ssh:git:file",
    "GIT_TERMINAL_PROMPT=0",
    "GIT_ASKPASS=",
    "GIT_LFS_SKIP_SMUDGE=1",
    NULL,
};

/* Housekeeping runs in the foreground so that it stays within the caller's lock and timeout. */
static const char *const DAEMON_SETTINGS[] = {
    "core.hooksPath=/dev/null", "core.fsmonitor=",       "core.autocrlf=false",
    "protocol.version=2",       "gc.autoDetach=false",   "maintenance.autoDetach=false",
    "http.lowSpeedLimit=1",     "http.lowSpeedTime=120", NULL,
};

/* These stop git from writing to the repository, and from omitting or adding files. */
static const char *const SEPARATE_INDEX_SETTINGS[] = {
    "core.sparseCheckout=false", "core.splitIndex=false",   "core.fsmonitor=false",
    "core.hooksPath=/dev/null",  "submodule.recurse=false", NULL,
};

bool git_credential_is_key(const char *credential)
{
    return text_starts_with(credential, "-----BEGIN");
}

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool is_inherited(const char *variable, const struct git_call *call)
{
    if (call->profile == GIT_PROFILE_USER)
        return !call->index_file || !text_starts_with(variable, "GIT_INDEX_FILE=");
    return has_any_prefix(variable, INHERITED[call->profile]) ||
           !has_any_prefix(variable, GIT_ARGS("GIT_", "CI_FARM_GIT_",
                                              "CI_FARM_KNOWN_HOSTS=", "LC_ALL=", "SSH_ASKPASS"));
}

static void set_variable(struct git_command *command, const char *name, const char *value)
{
    strings_take(&command->env, mem_printf("%s=%s", name, value));
}

static void add_settings(struct git_command *command, const char *const *settings)
{
    for (; *settings; settings++)
        strings_add_all(&command->argv, GIT_ARGS("-c", *settings));
}

/*
 * The empty helper disables the configured helpers, which might store the password. Ours answers
 * only for the repository's own origin. Redirects are refused because, once git has the password,
 * libcurl alone decides whether the target of a redirect receives it.
 */
static void add_password(struct git_command *command, const struct git_login *login)
{
    char *origin = git_url_origin(login->url);
    char *helper = mem_printf("credential.%s.helper=%s", origin, CREDENTIAL_HELPER);
    add_settings(command, GIT_ARGS("credential.helper=", helper, "http.followRedirects=false"));

    char *pair = text_trimmed(login->credential, strlen(login->credential));
    char *colon = strchr(pair, ':');
    if (colon)
        *colon = '\0';
    command->password = mem_strdup(colon ? colon + 1 : pair);
    set_variable(command, "CI_FARM_GIT_USER", colon ? pair : TOKEN_USER);
    set_variable(command, "CI_FARM_GIT_PASSWORD", command->password);
    free(pair);
    free(helper);
    free(origin);
}

/* ssh rejects a key that has carriage returns or lacks a final newline. */
static bool write_key(const struct git_login *login, struct error *error)
{
    struct buffer key = {0};
    for (const char *at = login->credential; *at; at++) {
        if (*at != '\r')
            buffer_add_char(&key, *at);
    }
    if (!text_ends_with(buffer_text(&key), "\n"))
        buffer_add_char(&key, '\n');
    int fd = open(login->key_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = (fd >= 0 && file_write_all(fd, key.data, key.length)) ||
              error_set(error, ERROR_SYSTEM, "cannot write the key: %s", strerror(errno));
    file_close(&fd);
    buffer_free(&key);
    return ok;
}

/* An agent's operator may choose the ssh program and its first options with GIT_SSH_COMMAND. */
static void add_ssh_command(struct git_command *command, const struct git_call *call)
{
    const char *ssh = call->profile == GIT_PROFILE_AGENT ? getenv("GIT_SSH_COMMAND") : NULL;
    strings_take(&command->env,
                 mem_printf("GIT_SSH_COMMAND=%s" SSH_OPTIONS "%s%s", ssh && *ssh ? ssh : "ssh",
                            call->known_hosts ? SSH_KNOWN_HOSTS : "",
                            command->key_file ? SSH_KEY : ""));
    if (call->known_hosts)
        set_variable(command, "CI_FARM_KNOWN_HOSTS", call->known_hosts);
    if (command->key_file)
        set_variable(command, "CI_FARM_GIT_KEY", command->key_file);
}

static void add_daemon_settings(struct git_command *command, const struct git_call *call)
{
    const struct git_login *login = call->login;
    strings_add_all(&command->env, DAEMON_VARIABLES);
    add_settings(command, DAEMON_SETTINGS);
    if (call->profile == GIT_PROFILE_SERVER) /* its paths come from a project's settings */
        strings_add(&command->argv, "--literal-pathspecs");
    if (login && git_credential_is_key(login->credential))
        command->key_file = mem_strdup(login->key_file);
    else if (login && git_url_transport(login->url) == GIT_HTTP)
        add_password(command, login);
    add_ssh_command(command, call);
}

bool git_command_build(struct git_command *command, const struct git_call *call,
                       struct error *error)
{
    *command = (struct git_command){0};
    for (char **variable = environ; *variable; variable++) {
        if (is_inherited(*variable, call))
            strings_add(&command->env, *variable);
    }
    strings_add(&command->argv, "git");
    if (call->dir)
        strings_add_all(&command->argv, GIT_ARGS("-C", call->dir));
    if (call->git_dir)
        strings_add_all(&command->argv, GIT_ARGS("--git-dir", call->git_dir));
    if (call->profile == GIT_PROFILE_USER)
        strings_add(&command->argv, "--no-optional-locks");
    else
        add_daemon_settings(command, call);
    if (call->index_file) {
        set_variable(command, "GIT_INDEX_FILE", call->index_file);
        strings_add(&command->argv, "--work-tree=.");
        add_settings(command, SEPARATE_INDEX_SETTINGS);
    }
    strings_add_all(&command->argv, call->args);
    return !command->key_file || write_key(call->login, error);
}

void git_command_free(struct git_command *command)
{
    if (command->key_file)
        unlink(command->key_file);
    free(command->key_file);
    free(command->password);
    strings_free(&command->argv);
    strings_free(&command->env);
}
