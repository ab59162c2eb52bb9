/* ci-farm add-host prints the shell command that adds another machine to the farm. */
#include <stdlib.h>

#include "common/util/digest.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"

/* Returns the URL with its host replaced by this machine's name. The caller frees it. */
static char *url_with_own_host(const char *url, struct error *error)
{
    char name[UV_MAXHOSTNAMESIZE];
    size_t size = sizeof(name);
    char *renamed = uv_os_gethostname(name, &size) == 0 ? web_url_with_host(url, name) : NULL;
    char *result = client_clean_url(renamed ? renamed : url, error);
    free(renamed);
    return result;
}

/*
 * Chooses the URL for other machines. A pinned fingerprint is valid under any host name, so a
 * loopback URL can be replaced by this machine's name.
 */
static char *choose_url(struct cli *cli, struct login *login)
{
    if (cli->flags.url) {
        char *url = client_clean_url(cli->flags.url, &cli->error);
        if (!url || trust_check(&login->trust, url, &cli->error))
            return url;
        free(url);
        return NULL;
    }
    bool any_name = !login->trust.ca && (login->trust.fingerprint || login->trust.allow_http);
    return any_name && web_url_is_loopback(login->url) ? url_with_own_host(login->url, &cli->error)
                                                       : mem_strdup(login->url);
}

static json_t *create_token(struct cli *cli)
{
    char *name = mem_printf("hosts-%.8s", digest_random().hex);
    json_t *body = json_pack("{s:s,s:s}", "name", name, "role", "enrol");
    json_set_text(body, "for", cli->flags.duration ? cli->flags.duration : "1d");
    json_t *response = cli_send(cli, "POST", body, "/api/v1/tokens");
    json_decref(body);
    free(name);
    return response;
}

static void add_flag(struct buffer *line, const char *flag, const char *value)
{
    if (value) {
        buffer_printf(line, " %s ", flag);
        buffer_add_shell_word(line, value);
    }
}

/* echo is a shell builtin, so the token appears in no process's arguments and not in sudo's log. */
static char *make_join_command(const char *url, const struct trust *trust, const char *token)
{
    struct buffer line = {0};
    buffer_add(&line, "echo ");
    buffer_add_shell_word(&line, token);
    add_flag(&line, "| sudo ci-agent join", url);
    add_flag(&line, "--fingerprint", trust->fingerprint);
    add_flag(&line, "--ca", trust->ca);
    if (trust->allow_http)
        buffer_add(&line, " --allow-http");
    return buffer_take(&line);
}

static void print_advice(const struct login *login, const char *url, const json_t *token,
                         bool url_is_given)
{
    fprintf(stderr,
            "Run this on each machine that has ci-agent installed. It is valid until %s,\n"
            "or until '" PROGRAM " token revoke %s'.\n",
            units_time(json_get_int(token, "expires_at")).text,
            json_get_text_or(token, "name", ""));
    if (web_url_is_loopback(url))
        fprintf(stderr,
                "Only this machine can reach %s. For others, start the server with\n"
                "--listen 0.0.0.0:8470 --self-signed, or give a proxy's address as --url.\n",
                url);
    else if (!url_is_given && web_url_is_loopback(login->url))
        fprintf(stderr, "If the machines cannot reach the server as %s, add --url.\n", url);
    if (login->trust.ca)
        fprintf(stderr, "Copy %s to each machine first.\n", login->trust.ca);
}

static int run_add_host(struct cli *cli)
{
    struct login login;
    bool ok = login_resolve(&login, &cli->error) && cli_connect_to(cli, &login);
    char *url = ok ? choose_url(cli, &login) : NULL;
    json_t *token = url ? create_token(cli) : NULL;
    int status = token ? EXIT_PASSED : COMMAND_FAILED;
    if (token) {
        char *line = make_join_command(url, &login.trust, json_get_text_or(token, "token", ""));
        print_advice(&login, url, token, cli->flags.url != NULL);
        json_set_text(token, "url", url);
        json_set_text(token, "fingerprint", login.trust.fingerprint);
        json_set_text(token, "line", line);
        if (cli->arguments.json)
            cli_print_json(cli, token);
        else
            puts(line);
        free(line);
    }
    json_decref(token);
    free(url);
    login_free(&login);
    return status;
}

static const struct field FLAGS[] = {
    {"url", FIELD_TEXT, FLAG(url), .argument = "URL",
     .help = "the URL at which the machines reach the server"},
    {"for", FIELD_TEXT, FLAG(duration), .argument = "DURATION",
     .help = "how long the command is valid; default 1d"},
    {0},
};

const struct command ADD_HOST_COMMAND = {
    "add-host",
    "print the command that adds a machine to the farm",
    {PROGRAM " add-host", "[OPTIONS]",
     "Prints a command to paste on any number of machines. It contains a new\n"
     "enrollment token, and the server's address and fingerprint from your login.\n"
     "Machines that have joined stay in the farm after the token expires.",
     FLAGS, .takes_json = true},
    0,
    run_add_host,
};
