/* ci-farm token creates, lists and revokes tokens, and ci-farm audit shows what they changed. */
#include "common/util/text.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"
#include "server/cli/subcommand.h"
#include "server/cli/views/cells.h"

static json_t *create_token(struct cli *cli)
{
    const struct flags *flags = &cli->flags;
    json_t *body = json_object();
    json_set_text(body, "name", cli->arguments.positional.items[1]);
    json_set_text(body, "role", flags->role ? flags->role : flags->project ? "submit" : NULL);
    json_set_text(body, "project", flags->project);
    json_set_text(body, "for", flags->duration);
    json_t *response = cli_send(cli, "POST", body, "/api/v1/tokens");
    json_decref(body);
    return response;
}

/* Only the token goes to standard output, so that it can be redirected to a file. */
static void print_created(const struct cli *cli, const json_t *token)
{
    (void)cli;
    fprintf(stderr, "Created the %s token %s. It is shown only once.\n",
            json_get_text_or(token, "role", ""), json_get_text_or(token, "name", ""));
    puts(json_get_text_or(token, "token", ""));
}

static json_t *list_tokens(struct cli *cli)
{
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/tokens");
    client_add_query(&path, "role", cli->flags.role);
    client_add_query(&path, "project", cli->flags.project);
    return query_get(cli, &path);
}

static void print_tokens(const struct cli *cli, const json_t *response)
{
    (void)cli;
    const json_t *tokens = json_object_get(response, "tokens");
    struct table table = {"NAME|ROLE|PROJECT|ENROLLED BY|CREATED|EXPIRES"};
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        cell_add_text(&table, token, "name");
        cell_add_text(&table, token, "role");
        cell_add_text(&table, token, "project");
        cell_add_text(&table, token, "enrolled_by");
        cell_add_time(&table, token, "created_at");
        cell_add_time(&table, token, "expires_at");
    }
    cells_print(&table, "No token matches.");
}

static json_t *revoke_token(struct cli *cli)
{
    return subcommand_send(cli, "DELETE", "tokens", NULL, NULL);
}

static void print_revoked(const struct cli *cli, const json_t *token)
{
    (void)cli;
    printf("Revoked %s.\n", json_get_text_or(token, "name", ""));
    if (json_get_text(token, "file"))
        printf("A new token is in %s in the server's data directory.\n",
               json_get_text(token, "file"));
    if (json_get_bool(token, "may_enrol_again"))
        printf("If its agent still has the enrollment token '%s', it enrolls again immediately. To "
               "prevent that, revoke the enrollment token first.\n",
               json_get_text_or(token, "enrolled_by", ""));
}

static int run_token(struct cli *cli)
{
    static const struct subcommand subcommands[] = {
        {"create", 1, create_token, print_created},
        {"list", 0, list_tokens, print_tokens},
        {"revoke", 1, revoke_token, print_revoked},
        {0},
    };
    return subcommand_run(cli, subcommands);
}

static const struct field TOKEN_FLAGS[] = {
    {"role", FIELD_TEXT, FLAG(role), .argument = "ROLE", .help = "admin, submit, read or enrol"},
    {"project", FIELD_TEXT, FLAG(project), .argument = "NAME",
     .help = "the project that a submit token may use"},
    {"for", FIELD_TEXT, FLAG(duration), .argument = "DURATION",
     .help = "how long the token is valid; default: forever"},
    {0},
};

const struct command TOKEN_COMMAND = {
    "token",
    "create, list and revoke tokens",
    {PROGRAM " token",
     "create NAME --role ROLE [--project NAME] [--for DURATION]\n"
     "list [--role ROLE] [--project NAME]\nrevoke NAME",
     "A new token is printed once; the server keeps only its hash. Revoking one also\n"
     "signs its browsers out. An agent's token is named agent:HOST.",
     TOKEN_FLAGS, .takes_json = true},
    -1,
    run_token,
};

static void print_entries(const json_t *page)
{
    const json_t *entries = json_object_get(page, "entries");
    struct table table = {"WHEN|TOKEN|FROM|PROJECT|REQUEST|DETAIL"};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *path = json_get_text_or(entry, "path", "");
        static const char prefix[] = "/api/v1";
        cell_add_time(&table, entry, "at");
        table_add(&table, STYLE_PLAIN, "%s%s", json_get_text_or(entry, "token", "-"),
                  json_get_bool(entry, "browser") ? " (browser)" : "");
        cell_add_text(&table, entry, "address");
        cell_add_text(&table, entry, "project");
        table_add(&table, STYLE_PLAIN, "%s %s", json_get_text_or(entry, "method", ""),
                  text_starts_with(path, prefix) ? path + sizeof(prefix) - 1 : path);
        cell_add_text(&table, entry, "detail");
    }
    cells_print(&table, "No entry matches.");
    query_print_next_page(page);
}

static int run_audit(struct cli *cli)
{
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/audit");
    client_add_query(&path, "token", cli->flags.token_name);
    return cli_print_response(cli, query_get_page(cli, &path, "entries"), print_entries);
}

static const struct field AUDIT_FLAGS[] = {
    {"by", FIELD_TEXT, FLAG(token_name), .argument = "NAME",
     .help = "only requests made with this token"},
    NAME_FILTER(project),
    PAGE_FLAGS,
    {0},
};

const struct command AUDIT_COMMAND = {
    "audit",
    "show who changed what",
    {PROGRAM " audit", "[OPTIONS]",
     "Lists the requests that changed something, newest first, with the name of the\n"
     "token that made each.",
     AUDIT_FLAGS, .takes_json = true},
    0,
    run_audit,
};
