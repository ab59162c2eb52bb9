/* ci-farm token create, list and revoke; and ci-farm audit. */
#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"
#include "server/cli/subcommand.h"

static void add_time(struct table *table, const json_t *json, const char *key)
{
    int64_t time = json_get_int(json, key);
    table_add(table, STYLE_DIM, "%s", time ? units_time(time).text : "-");
}

static void add_text(struct table *table, const json_t *json, const char *key)
{
    table_add(table, STYLE_PLAIN, "%s", json_get_text_or(json, key, "-"));
}

static json_t *create_token(struct cli *cli)
{
    const struct flags *flags = &cli->flags;
    json_t *body = json_object();
    json_set_text(body, "name", cli->arguments.words.items[1]);
    json_set_text(body, "role", flags->role ? flags->role : flags->project ? "submit" : NULL);
    json_set_text(body, "project", flags->project);
    json_set_text(body, "for", flags->duration);
    json_t *response = cli_call(cli, (struct client_request){"POST", "/api/v1/tokens", .json = body});
    json_decref(body);
    return response;
}

/* The secret alone is on standard output, so that it can go straight to a file. */
static void print_created(const struct cli *cli, const json_t *token)
{
    (void)cli;
    fprintf(stderr, "Made the %s token %s. It is shown this once.\n",
            json_get_text_or(token, "role", ""), json_get_text_or(token, "name", ""));
    puts(json_get_text_or(token, "token", ""));
}

static json_t *list_tokens(struct cli *cli)
{
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/tokens");
    client_add_query(&path, "role", cli->flags.role);
    client_add_query(&path, "project", cli->flags.project);
    json_t *response = cli_get(cli, "%s", path.data);
    buffer_free(&path);
    return response;
}

static void print_tokens(const struct cli *cli, const json_t *response)
{
    (void)cli;
    const json_t *tokens = json_object_get(response, "tokens");
    struct table table = {"NAME|ROLE|PROJECT|ENROLLED BY|MADE|EXPIRES"};
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        add_text(&table, token, "name");
        add_text(&table, token, "role");
        add_text(&table, token, "project");
        add_text(&table, token, "enrolled_by");
        add_time(&table, token, "created_at");
        add_time(&table, token, "expires_at");
    }
    if (json_array_size(tokens))
        table_print(&table);
    else
        puts("No token matches.");
}

static json_t *revoke_token(struct cli *cli)
{
    struct buffer path = {0};
    verbs_add_path(cli, "tokens", &path);
    json_t *response = cli_call(cli, (struct client_request){"DELETE", path.data});
    buffer_free(&path);
    return response;
}

static void print_revoked(const struct cli *cli, const json_t *token)
{
    (void)cli;
    printf("Revoked %s.\n", json_get_text_or(token, "name", ""));
    if (json_get_text(token, "file"))
        printf("A new token is in %s in the server's data folder.\n", json_get_text(token, "file"));
    if (json_get_bool(token, "may_enrol_again"))
        printf("If its agent still has the enrolment token '%s', it enrols again at once. To keep "
               "it out, revoke that first.\n",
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
    {"project", FIELD_TEXT, FLAG(project), .argument = "NAME", .help = "of a submit token"},
    {"for", FIELD_TEXT, FLAG(duration), .argument = "DURATION",
     .help = "after which it expires; default never"},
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
        add_time(&table, entry, "at");
        table_add(&table, STYLE_PLAIN, "%s%s", json_get_text_or(entry, "token", "-"),
                  json_get_bool(entry, "browser") ? " (browser)" : "");
        add_text(&table, entry, "address");
        add_text(&table, entry, "project");
        table_add(&table, STYLE_PLAIN, "%s %s", json_get_text_or(entry, "method", ""),
                  text_starts_with(path, prefix) ? path + sizeof(prefix) - 1 : path);
        add_text(&table, entry, "detail");
    }
    if (json_array_size(entries))
        table_print(&table);
    else
        puts("No entry matches.");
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
    {"by", FIELD_TEXT, FLAG(token_name), .argument = "NAME", .help = "only the token of this name"},
    PROJECT_FLAG,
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
