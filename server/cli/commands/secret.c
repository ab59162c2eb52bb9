/* ci-farm secret set, list and remove. */
#include <stdlib.h>
#include <string.h>

#include "common/util/table.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"
#include "server/cli/secret_input.h"
#include "server/cli/subcommand.h"
#include "server/cli/views/cells.h"

static bool check_target(struct cli *cli)
{
    const char *name = cli->arguments.positional.items[1];
    if (!*name || strpbrk(name, "=/."))
        return error_set(&cli->error, ERROR_INVALID,
                         "that cannot name a secret; use letters, digits and _, and give the value "
                         "on standard input");
    return cli->flags.project || error_set(&cli->error, ERROR_INVALID,
                                           "a secret belongs to a project; add --project NAME");
}

static json_t *set_secret(struct cli *cli)
{
    char *value = check_target(cli) ? secret_input_read("-", "the value", &cli->error) : NULL;
    if (!value)
        return NULL;
    json_t *body = json_pack("{s:s}", "value", value);
    json_t *response = subcommand_send(cli, "PUT", "secrets", cli->flags.project, body);
    json_decref(body);
    free(value);
    return response;
}

static void print_set(const struct cli *cli, const json_t *secret)
{
    printf("Set %s for the project %s.\n", json_get_text_or(secret, "name", ""),
           cli->flags.project);
}

static json_t *remove_secret(struct cli *cli)
{
    return check_target(cli) ? subcommand_send(cli, "DELETE", "secrets", cli->flags.project, NULL)
                             : NULL;
}

static void print_removed(const struct cli *cli, const json_t *secret)
{
    printf("Removed %s from the project %s.\n", json_get_text_or(secret, "name", ""),
           cli->flags.project);
}

static json_t *list_secrets(struct cli *cli)
{
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/secrets");
    client_add_query(&path, "project", cli->flags.project);
    return query_get(cli, &path);
}

static void print_list(const struct cli *cli, const json_t *response)
{
    (void)cli;
    const json_t *secrets = json_object_get(response, "secrets");
    struct table table = {"PROJECT|SECRET|SET"};
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        cell_add_text(&table, secret, "project");
        cell_add_text(&table, secret, "name");
        if (json_get_bool(secret, "lost"))
            table_add(&table, STYLE_BAD, "encrypted with another key; set it again");
        else
            table_add(&table, STYLE_PLAIN, "%s", units_time(json_get_int(secret, "set_at")).text);
    }
    cells_print(&table, "There are no secrets.");
}

static int run_secret(struct cli *cli)
{
    static const struct subcommand subcommands[] = {
        {"set", 1, set_secret, print_set},
        {"list", 0, list_secrets, print_list},
        {"remove", 1, remove_secret, print_removed},
        {0},
    };
    return subcommand_run(cli, subcommands);
}

static const struct field SECRET_FLAGS[] = {
    {"project", FIELD_TEXT, FLAG(project), .argument = "NAME",
     .help = "the project that owns the secret"},
    {0},
};

const struct command SECRET_COMMAND = {
    "secret",
    "set, list and remove a project's secrets",
    {PROGRAM " secret",
     "set NAME --project NAME < FILE\nlist [--project NAME]\nremove NAME --project NAME",
     "A suite that names a secret gets it as an environment variable, and its value is\n"
     "masked in the log. 'set' reads the value from standard input, and removes one\n"
     "final newline. The value cannot be read back.",
     SECRET_FLAGS, .takes_json = true},
    -1,
    run_secret,
};
