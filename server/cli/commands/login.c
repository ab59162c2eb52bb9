/* ci-farm login and dashboard: letting the CLI and a browser in. */
#include <stdlib.h>
#include <unistd.h>

#include "common/os/path.h"
#include "server/cli/commands/commands.h"
#include "server/cli/login.h"

/* The file is named in full, since later commands run from anywhere. */
static void take_trust(struct login *login, const struct trust *flags)
{
    trust_add(&login->trust, flags);
    trust_add_environment(&login->trust);
    char folder[PATH_MAX];
    const char *ca = login->trust.ca;
    if (ca && *ca != '/' && getcwd(folder, sizeof(folder)))
        mem_replace(&login->trust.ca, path_in(folder, ca).text);
}

static int run_login(struct cli *cli)
{
    struct login login = {client_clean_url(cli->arguments.words.items[0], &cli->error)};
    json_t *response = NULL;
    take_trust(&login, &cli->flags.trust);
    if (login.url && trust_check(&login.trust, login.url, &cli->error))
        login.token = client_read_token(&cli->error);
    if (login.token && cli_connect_to(cli, &login))
        response = cli_get(cli, "/api/v1/runs?limit=1");
    bool ok = response && login_save(&login, &cli->error);
    if (ok && cli->arguments.json) {
        json_t *json = json_pack("{s:o}", "url", json_text(login.url));
        cli_print_json(cli, json);
        json_decref(json);
    } else if (ok) {
        printf("Logged in to %s.\n", login.url);
    }
    json_decref(response);
    login_free(&login);
    return ok ? EXIT_PASSED : COMMAND_FAILED;
}

static const struct field LOGIN_FLAGS[] = {
    TRUST_FIELDS(offsetof(struct flags, trust)),
    {0},
};

const struct command LOGIN_COMMAND = {
    "login",
    "remember a server and its token",
    {PROGRAM " login", "URL [OPTIONS]",
     "Reads a token from standard input, checks it against the server, and saves both\n"
     "under XDG_CONFIG_HOME, with how to verify the server. CI_FARM_URL,\n"
     "CI_FARM_TOKEN, CI_FARM_CA, CI_FARM_FINGERPRINT and CI_FARM_ALLOW_HTTP win.",
     LOGIN_FLAGS, .takes_json = true},
    1,
    run_login,
};

char *dashboard_link(struct cli *cli)
{
    json_t *response = cli_call(cli, (struct client_request){"POST", "/api/v1/sign-in-codes"});
    /* After '#', so that the code is in no request line and no proxy's log. */
    char *link = response ? mem_printf("%s/#sign-in=%s", client_url(cli->client),
                                     json_get_text_or(response, "code", ""))
                        : NULL;
    json_decref(response);
    return link;
}

static int run_dashboard(struct cli *cli)
{
    char *link = cli_connect(cli) ? dashboard_link(cli) : NULL;
    if (!link)
        return COMMAND_FAILED;
    json_t *json = json_pack("{s:o}", "dashboard", json_text(link));
    if (cli->arguments.json)
        cli_print_json(cli, json);
    else
        puts(link);
    json_decref(json);
    free(link);
    return EXIT_PASSED;
}

const struct command DASHBOARD_COMMAND = {
    "dashboard",
    "print a link that signs a browser in",
    {PROGRAM " dashboard", "[--json]",
     "Prints a link to the dashboard that signs one browser in, once, within a day.",
     .takes_json = true},
    0,
    run_dashboard,
};
