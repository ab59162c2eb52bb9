/* ci-agent join: adds this machine to a farm. `ci-farm add-host` prints its command line. */
#include "agent/cmd/commands.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/client/token_check.h"
#include "agent/cmd/settings_file.h"
#include "common/client/client.h"
#include "common/config/options.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/loop.h"
#include "common/os/path.h"
#include "common/protocol/device.h"
#include "common/util/text.h"
#include "common/util/units.h"

/* These paths must match the service definitions in deploy/systemd and deploy/launchd. */
#define SYSTEM_SETTINGS "/etc/ci-farm"
#define SYSTEM_DATA "/var/lib/ci-farm/agent"
#define START_SCRIPT "libexec/ci-farm/start-agent-service"

#define SETTINGS_FILE "agent.yml"
#define TOKEN_FILE "enroll.token"
#define CA_FILE "ca.pem"

struct join {
    struct trust trust;
    char *name;
    json_t *labels;
    char *into;

    const char *dir;
    char *url;
    char *token;
};

#define SETTING(member) .offset = offsetof(struct join, member)
static const struct field FIELDS[] = {
    TRUST_FIELDS(offsetof(struct join, trust)),
    {"name", FIELD_TEXT, SETTING(name), .argument = "NAME", .help = "default: the machine's name"},
    {"labels", FIELD_PAIRS, SETTING(labels), .argument = "KEY=VALUE", .flag = "label",
     .help = "an attribute for all its devices; may repeat"},
    {"into", FIELD_PATH, SETTING(into), .argument = "DIR",
     .help = "keep settings and data here, and start no service"},
    {0},
};

static const struct command_syntax SYNTAX = {
    .name = "ci-agent join",
    .usage = "URL [OPTIONS]",
    .description = "Reads an enrollment token from standard input, and checks it against the\n"
                   "server. Then saves both in " SYSTEM_SETTINGS ", keeping the other settings\n"
                   "there, and starts the agent's service. 'ci-farm add-host' prints the line.",
    .fields = FIELDS,
};

static bool check_options(struct join *join, const char *url, struct error *error)
{
    json_t *attrs = json_object();
    bool ok = (!join->name || name_check("host", join->name, error)) &&
              labels_add(attrs, join->labels, error);
    json_decref(attrs);
    if (!ok)
        return false;
    if (!join->into && geteuid() != 0)
        return error_set(error, ERROR_INVALID,
                         "only root can set up the service; use sudo, or add --into DIR");
    join->dir = join->into ? join->into : SYSTEM_SETTINGS;
    trust_add_environment(&join->trust);
    join->url = client_clean_url(url, error);
    return join->url && trust_check(&join->trust, join->url, error);
}

static bool check_token(const struct join *join, struct error *error)
{
    uv_loop_t loop;
    struct token_check answer = {0};
    uv_loop_init(&loop);
    struct client *client = client_open(&loop, join->url, &join->trust, &answer.error);
    if (client) {
        answer = token_check_run(&loop, client, join->token);
        client_close(client);
    }
    loop_finish(&loop);

    bool is_good = answer.answered && text_equal(answer.role, "enrol");
    if (!answer.answered)
        *error = answer.error;
    else if (!is_good)
        error_set(error, ERROR_REFUSED, "%s %s; 'ci-farm add-host' prints a line with a new one",
                  join->url,
                  answer.role ? "says that this is not an enrollment token"
                              : "does not know the token, which may have expired");
    free(answer.role);
    return is_good;
}

static json_t *text_or_null(const char *text)
{
    return text ? json_text(text) : json_null();
}

/* Null values remove the previous server's trust settings, which must not apply to this one. */
static json_t *list_changes(const struct join *join)
{
    json_t *changes = json_object();
    json_set_text(changes, "server", join->url);
    json_object_set_new(changes, "fingerprint", text_or_null(join->trust.fingerprint));
    json_object_set_new(changes, "ca", text_or_null(join->trust.ca ? CA_FILE : NULL));
    json_object_set_new(changes, "allow_http",
                        text_or_null(join->trust.allow_http ? "true" : NULL));
    json_set_text(changes, "token_file", TOKEN_FILE);
    json_set_text(changes, "name", join->name);
    if (join->labels)
        json_object_set(changes, "labels", join->labels);
    return changes;
}

static char *edit_settings(const struct join *join, const char *path, struct error *error)
{
    char *text =
        file_exists(path)
            ? file_read_text(path, MIB, error)
            : mem_printf("# Each option is also a flag of ci-agent; see its --help.\ndata: %s\n",
                         join->into ? "data" : SYSTEM_DATA);
    json_t *changes = list_changes(join);
    char *edited = text ? settings_file_edit(path, text, changes, error) : NULL;
    json_decref(changes);
    free(text);
    return edited;
}

/* The service's user must be able to read the file. An existing file keeps its owner and mode. */
static bool write_public(const char *path, const char *text, struct error *error)
{
    struct stat before = {.st_mode = 0644};
    bool existed = stat(path, &before) == 0;
    return file_replace(path, text, FILE_DURABLE, error) &&
           (((!existed || chown(path, before.st_uid, before.st_gid) == 0) &&
             chmod(path, before.st_mode & 0777) == 0) ||
            error_errno(error, "cannot set the permissions of %s", path));
}

static bool make_dir(const struct join *join, struct error *error)
{
    if (file_is_dir(join->dir))
        return true;
    return file_make_durable_dirs(join->dir, error) &&
           (join->into || chmod(join->dir, 0755) == 0 ||
            error_errno(error, "cannot set the permissions of %s", join->dir));
}

static bool save(const struct join *join, struct error *error)
{
    struct buffer ca = {0};
    struct path path = path_in(join->dir, SETTINGS_FILE);
    char *settings = edit_settings(join, path.text, error);
    char *token = mem_printf("%s\n", join->token);
    bool ok = settings && make_dir(join, error) &&
              (!join->trust.ca ||
               (file_read(join->trust.ca, 16 * MIB, &ca, error) &&
                write_public(path_in(join->dir, CA_FILE).text, buffer_text(&ca), error))) &&
              file_replace(path_in(join->dir, TOKEN_FILE).text, token, FILE_DURABLE, error) &&
              write_public(path.text, settings, error);
    free(token);
    free(settings);
    buffer_free(&ca);
    return ok;
}

/* A build tree has no service, and therefore no script to start one. */
static bool start(const struct join *join, struct error *error)
{
    struct path settings = path_in(join->dir, SETTINGS_FILE);
    char *script = join->into ? NULL : path_installed(START_SCRIPT, error);
    printf("%s accepts the token. The settings are in %s.\n", join->url, settings.text);
    if (!script) {
        struct buffer word = {0};
        buffer_add_shell_word(&word, settings.text);
        printf("Start the agent with: ci-agent --config %s\n", word.data);
        buffer_free(&word);
        return true;
    }
    fflush(stdout);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        fcntl(fd, F_SETFD, 0); /* main() marked them close-on-exec */
    execl(script, script, (char *)NULL);
    error_errno(error, "cannot run %s", script);
    free(script);
    return false;
}

static bool run(struct join *join, const struct arguments *arguments, struct error *error)
{
    if (!options_expect_positional(&SYNTAX, arguments, 1, error) ||
        !check_options(join, arguments->positional.items[0], error))
        return false;
    join->token = client_read_token(error);
    return join->token && check_token(join, error) && save(join, error) && start(join, error);
}

int join_command(int argc, char **argv)
{
    struct error error;
    struct join join = {0};
    struct arguments arguments;
    enum options_result parsed = options_parse(&SYNTAX, argc, argv, &join, &arguments, &error);
    bool ok =
        parsed == OPTIONS_ANSWERED || (parsed == OPTIONS_PROCEED && run(&join, &arguments, &error));
    free(join.url);
    free(join.token);
    fields_free(FIELDS, &join);
    arguments_free(&arguments);
    return ok ? EXIT_PASSED : (int)log_report_error(&error, "ci-agent");
}
