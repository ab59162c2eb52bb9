#include "server/cli/query.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/units.h"

void query_add_number(struct buffer *path, const char *name, int64_t value)
{
    char *text = value ? mem_printf("%" PRId64, value) : NULL;
    client_add_query(path, name, text);
    free(text);
}

json_t *query_get(struct cli *cli, struct buffer *path)
{
    json_t *response = cli_connect(cli) ? cli_get(cli, "%s", path->data) : NULL;
    buffer_free(path);
    return response;
}

json_t *query_get_page(struct cli *cli, struct buffer *path, const char *rows)
{
    const struct flags *flags = &cli->flags;
    client_add_query(path, "project", flags->project);
    client_add_query(path, "suite", flags->suite);
    client_add_query(path, "branch", flags->branch);
    query_add_number(path, "days", flags->days);
    query_add_number(path, "limit", flags->limit);
    size_t length = path->length;
    json_t *page = NULL;
    for (int64_t cursor = flags->page_cursor; cli_connect(cli); json_decref(page)) {
        buffer_truncate(path, length);
        query_add_number(path, "cursor", cursor);
        page = cli_get(cli, "%s", path->data);
        cursor = json_get_int(page, "next");
        if (!cursor || json_array_size(json_object_get(page, rows)))
            break;
    }
    buffer_free(path);
    return page;
}

static bool write_to_stdout(const char *bytes, size_t length, void *context)
{
    (void)context;
    return fwrite(bytes, 1, length, stdout) == length;
}

int query_download(struct cli *cli, const char *path, const char *format)
{
    if (!cli_connect(cli))
        return COMMAND_FAILED;
    struct buffer text = {0};
    struct client_request request = {
        "GET", path, .sink = cli->arguments.json ? cli_buffer_sink : write_to_stdout,
        .wait = 10 * MINUTE, .context = &text};
    /* main() reports a write error. */
    bool ok = cli_download(cli, request, RETRY_UNTIL_FIRST_BYTE) || ferror(stdout);
    if (ok)
        cli_print_if_json(cli, json_pack("{s:o,s:o}", "format", json_text(format), "text",
                                         json_text(buffer_text(&text))));
    buffer_free(&text);
    return ok ? EXIT_PASSED : COMMAND_FAILED;
}

void query_print_next_page(const json_t *page)
{
    if (json_get_int(page, "next"))
        printf("\nThere may be more: add --cursor %" PRId64 ", or a larger --limit.\n",
               json_get_int(page, "next"));
}
