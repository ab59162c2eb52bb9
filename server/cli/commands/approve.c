/* ci-farm approve lists the commits from forks that need approval, or approves one. */
#include "common/util/table.h"
#include "server/cli/commands/commands.h"
#include "server/cli/views/cells.h"

static void print_triggers(const json_t *response)
{
    const json_t *triggers = json_object_get(response, "approvals");
    struct table table = {"PROJECT|ORIGIN|AUTHOR|COMMIT|SINCE"};
    for (size_t i = 0; i < json_array_size(triggers); i++) {
        const json_t *trigger = json_array_get(triggers, i);
        cell_add_text(&table, trigger, "project");
        cell_add_text(&table, trigger, "origin");
        cell_add_text(&table, trigger, "author");
        table_add(&table, STYLE_PLAIN, "%.16s", json_get_text_or(trigger, "commit", "-"));
        cell_add_time(&table, trigger, "at");
    }
    cells_print(&table, "No commit waits for approval.");
}

static void print_approved(const json_t *response)
{
    const json_t *triggers = json_object_get(response, "approvals");
    for (size_t i = 0; i < json_array_size(triggers); i++) {
        const json_t *trigger = json_array_get(triggers, i);
        printf("Approved %s of %s at %s.\n", json_get_text_or(trigger, "origin", "-"),
               json_get_text_or(trigger, "project", "-"), json_get_text_or(trigger, "commit", "-"));
    }
}

static int run_approve(struct cli *cli)
{
    const struct strings *words = &cli->arguments.positional;
    if (!options_expect_positional(&cli->command->syntax, &cli->arguments, words->count ? 1 : 0,
                                   &cli->error) ||
        !cli_connect(cli))
        return COMMAND_FAILED;
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/approvals");
    if (words->count) {
        char *commit = mem_check(curl_easy_escape(NULL, words->items[0], 0));
        buffer_printf(&path, "/%s", commit);
        curl_free(commit);
    }
    client_add_query(&path, "project", cli->flags.project);
    json_t *response =
        cli_call(cli, (struct client_request){words->count ? "POST" : "GET", path.data});
    buffer_free(&path);
    return cli_print_response(cli, response, words->count ? print_approved : print_triggers);
}

static const struct field APPROVE_FLAGS[] = {
    {"project", FIELD_TEXT, FLAG(project), .argument = "NAME", .help = "only this project"},
    {0},
};

const struct command APPROVE_COMMAND = {
    "approve",
    "let a commit from a fork run",
    {PROGRAM " approve", "[COMMIT] [--project NAME]",
     "Lets one commit of a pull request from a fork run on your machines, without\n"
     "secrets. Review it first. Without COMMIT, lists the commits that need approval.",
     APPROVE_FLAGS, .takes_json = true},
    -1,
    run_approve,
};
