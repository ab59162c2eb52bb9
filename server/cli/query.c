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
    for (int64_t cursor = flags->page_cursor; cli->client || cli_connect(cli); json_decref(page)) {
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

struct download {
    struct cli *cli;
    struct buffer text; /* for --json */
    bool done, ok, started;
    int64_t retry_delay; /* before another try, or -1 */
};

static bool on_bytes(const char *bytes, size_t length, void *context)
{
    struct download *download = context;
    download->started = true;
    if (!download->cli->arguments.json)
        return fwrite(bytes, 1, length, stdout) == length;
    buffer_append(&download->text, bytes, length);
    return true;
}

/* A download that fails midway is not retried, because its start has already been printed. */
static void on_downloaded(const struct client_reply *reply, void *context)
{
    struct download *download = context;
    download->done = true;
    download->ok = reply->ok || ferror(stdout); /* main() reports a write error */
    if (download->started && !reply->ok)
        download->cli->error = reply->error;
    download->retry_delay = download->started ? -1 : cli_retry_delay(download->cli, reply);
}

static void fetch(struct download *download, const char *path)
{
    struct cli *cli = download->cli;
    for (;; cli_sleep(cli, download->retry_delay)) {
        download->done = false;
        client_send(cli->client,
                    &(struct client_request){"GET", path, .sink = on_bytes, .wait = 10 * MINUTE,
                                             .done = on_downloaded, .context = download});
        while (!download->done)
            uv_run(&cli->loop, UV_RUN_ONCE);
        if (download->retry_delay < 0)
            return;
    }
}

int query_download(struct cli *cli, const char *path, const char *format)
{
    struct download download = {cli};
    if (!cli_connect(cli))
        return COMMAND_FAILED;
    fetch(&download, path);
    if (download.ok && cli->arguments.json) {
        json_t *json = json_object();
        json_set_text(json, "format", format);
        json_set_text(json, "text", buffer_text(&download.text));
        cli_print_json(cli, json);
        json_decref(json);
    }
    buffer_free(&download.text);
    return download.ok ? EXIT_PASSED : COMMAND_FAILED;
}

void query_print_next_page(const json_t *page)
{
    if (json_get_int(page, "next"))
        printf("\nThere may be more: add --cursor %" PRId64 ", or a larger --limit.\n",
               json_get_int(page, "next"));
}
