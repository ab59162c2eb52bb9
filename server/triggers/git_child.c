#include "server/triggers/git_child.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"
#include "server/projects/project_settings.h"

#define CAUSE_LIMIT 500
/* GitHub's apps need this name beside a token, and the other forges take any. */
#define TOKEN_USER "x-access-token"

/* The two scripts are fixed text: all that varies reaches them in variables. */
#define SSH_COMMAND                                                                                \
    "GIT_SSH_COMMAND=ssh -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30 "         \
    "-o StrictHostKeyChecking=accept-new "                                                         \
    "-o \"UserKnownHostsFile=\\\"$CI_FARM_KNOWN_HOSTS\\\" ~/.ssh/known_hosts\""
#define SSH_KEY_FLAGS " -o IdentitiesOnly=yes -i \"$CI_FARM_SSH_KEY\""
#define CREDENTIAL_HELPER                                                                          \
    "!f() { [ \"$1\" != get ] || printf 'username=%s\\npassword=%s\\n' \"$CI_FARM_GIT_USER\" "     \
    "\"$CI_FARM_GIT_PASSWORD\"; }; f"

struct git_child {
    struct process *process;
    char *key_path;
    char *password;
    git_child_done *done;
    void *context;
};

/* Proxies, certificates and git's own settings carry over; a repository and tracing do not. */
static void add_environment(struct strings *env, const struct git_place *place)
{
    for (char **entry = environ; *entry; entry++) {
        bool is_gits = text_starts_with(*entry, "GIT_") && !text_starts_with(*entry, "GIT_SSL_") &&
                       !text_starts_with(*entry, "GIT_CONFIG_");
        if (!is_gits && !text_starts_with(*entry, "LC_ALL=") &&
            !text_starts_with(*entry, "SSH_ASKPASS"))
            strings_add(env, *entry);
    }
    strings_add(env, "LC_ALL=C");
    strings_add(env, "GIT_TERMINAL_PROMPT=0");
    strings_add(env, "GIT_LITERAL_PATHSPECS=1");
    strings_add(env, "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh");
    strings_take(env, mem_printf("GIT_DIR=%s", place->folder));
    strings_take(env, mem_printf("CI_FARM_KNOWN_HOSTS=%s", place->known_hosts));
}

static void add_setting(struct strings *argv, char *setting)
{
    strings_add(argv, "-c");
    strings_take(argv, setting);
}

/*
 * The helper answers for the repository's own site alone. Redirects are refused too, because once
 * git has the password, only libcurl decides whether a redirect's target gets it.
 */
static void add_password(struct git_child *call, const struct git_place *place,
                         struct strings *argv, struct strings *env)
{
    const char *credential = place->credential;
    const char *colon = strchr(credential, ':');
    char *user =
        colon ? mem_strndup(credential, (size_t)(colon - credential)) : mem_strdup(TOKEN_USER);
    char *site = web_url_site(place->url);
    call->password = mem_strdup(colon ? colon + 1 : credential);
    add_setting(argv, mem_strdup("credential.helper="));
    add_setting(argv, mem_printf("credential.%s.helper=%s", site, CREDENTIAL_HELPER));
    add_setting(argv, mem_strdup("http.followRedirects=false"));
    strings_take(env, mem_printf("CI_FARM_GIT_USER=%s", user));
    strings_take(env, mem_printf("CI_FARM_GIT_PASSWORD=%s", call->password));
    free(site);
    free(user);
}

static void add_key(struct git_child *call, const struct git_place *place, struct strings *env)
{
    struct error error;
    call->key_path = path_join(place->scratch, digest_random().hex);
    if (!file_replace(call->key_path, place->credential, FILE_CACHED, &error))
        log_warning("%s", error.message);
    strings_take(env, mem_printf("CI_FARM_SSH_KEY=%s", call->key_path));
}

static void free_call(struct git_child *call)
{
    if (call->key_path)
        unlink(call->key_path);
    free(call->key_path);
    free(call->password);
    free(call);
}

/* The first lines say the most: ssh's or the remote's words come before git's own advice. */
static char *describe_failure(const struct git_child *call, const struct process_result *result)
{
    const char *errors = buffer_text(&result->errors);
    if (call->password && *call->password && strstr(errors, call->password))
        errors = "";
    const char *advice = strstr(errors, "\n\n");
    char *words = text_trimmed(errors, advice ? (size_t)(advice - errors) : strlen(errors));
    char *line = text_printable(words);
    bool was_redirected = call->password && strstr(line, "returned error: 3");
    char *cause = mem_printf(
        "git %s%s%.*s%s", result->ending, *line ? ": " : "", (int)text_truncated_length(line, CAUSE_LIMIT), line,
        was_redirected ? "; set the project's git URL to the one that it redirects to" : "");
    free(line);
    free(words);
    return cause;
}

static void on_ended(const struct process_result *result, void *context)
{
    struct git_child *call = context;
    char *cause = result->ok ? NULL : describe_failure(call, result);
    git_child_done *done = call->done;
    context = call->context;
    free_call(call);
    done(result->ok ? &result->output : NULL, cause, context);
    free(cause);
}

struct git_child *git_child_run(const struct git_place *place, const char *const *arguments,
                                int64_t deadline, git_child_done *done, void *context)
{
    struct git_child *call = mem_alloc(sizeof(*call));
    *call = (struct git_child){.done = done, .context = context};
    struct strings argv = {0}, env = {0};
    strings_add(&argv, "git");
    /* Housekeeping stays within the deadline, and a stalled transfer ends well before it. */
    add_setting(&argv, mem_strdup("gc.autoDetach=false"));
    add_setting(&argv, mem_strdup("http.lowSpeedLimit=1"));
    add_setting(&argv, mem_strdup("http.lowSpeedTime=120"));
    add_environment(&env, place);
    if (place->credential && credential_is_key(place->credential))
        add_key(call, place, &env);
    else if (place->credential && text_starts_with(place->url, "http"))
        add_password(call, place, &argv, &env);
    strings_add(&env, call->key_path ? SSH_COMMAND SSH_KEY_FLAGS : SSH_COMMAND);
    for (; *arguments; arguments++)
        strings_add(&argv, *arguments);

    call->process = process_run(place->loop, argv.items, env.items, deadline, on_ended, call);
    strings_free(&argv);
    strings_free(&env);
    return call;
}

void git_child_cancel(struct git_child *call)
{
    if (!call)
        return;
    process_cancel(call->process);
    free_call(call);
}
