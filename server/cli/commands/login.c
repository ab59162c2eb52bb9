/* ci-farm login saves a server and a token, and ci-farm dashboard signs a browser in. */
#include <stdlib.h>
#include <unistd.h>

#include "common/os/path.h"
#include "server/cli/commands/commands.h"
#include "server/cli/login.h"

/*
 * Sets how to verify the server. The CA file's path is made absolute, because later commands can
 * run in any directory.
 */
static void set_trust(struct login *login, const struct trust *flags)
{
    trust_add(&login->trust, flags);
    trust_add_environment(&login->trust);
    char dir[PATH_MAX];
    const char *ca = login->trust.ca;
    if (ca && *ca != '/' && getcwd(dir, sizeof(dir)))
        mem_replace(&login->trust.ca, path_in(dir, ca).text);
}

static int run_login(struct cli *cli)
{
    struct login login = {client_clean_url(cli->arguments.positional.items[0], &cli->error)};
    json_t *response = NULL;
    set_trust(&login, &cli->flags.trust);
    if (login.url && trust_check(&login.trust, login.url, &cli->error))
        login.token = client_read_token(&cli->error);
    if (login.token && cli_connect_to(cli, &login))
        response = cli_get(cli, "/api/v1/runs?limit=1");
    bool ok = response && login_save(&login, &cli->error);
    if (ok && !cli_print_if_json(cli, json_pack("{s:o}", "url", json_text(login.url))))
        printf("Logged in to %s.\n", login.url);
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
    "save a server's address and a token",
    {PROGRAM " login", "URL [OPTIONS]",
     "Reads a token from standard input and checks it with the server. Then saves the\n"
     "URL, the token and the options below under XDG_CONFIG_HOME. CI_FARM_URL,\n"
     "CI_FARM_TOKEN, CI_FARM_CA, CI_FARM_FINGERPRINT and CI_FARM_ALLOW_HTTP override\n"
     "the saved values.",
     LOGIN_FLAGS, .takes_json = true},
    1,
    run_login,
};

char *dashboard_link(struct cli *cli)
{
    json_t *response = cli_send(cli, "POST", NULL, "/api/v1/sign-in-codes");
    /*
     * The code is in the URL's fragment, so it is never sent in a request line or logged by a
     * proxy.
     */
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
    if (!cli_print_if_json(cli, json_pack("{s:o}", "dashboard", json_text(link))))
        puts(link);
    free(link);
    return EXIT_PASSED;
}

const struct command DASHBOARD_COMMAND = {
    "dashboard",
    "print a link that signs a browser in",
    {PROGRAM " dashboard", "[--json]",
     "Prints a link to the dashboard that signs one browser in. The link works once,\n"
     "and expires after a day.",
     .takes_json = true},
    0,
    run_dashboard,
};
