/* ci-farm runs lists runs, and ci-farm queue lists the jobs that are waiting or running. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/os/clock.h"
#include "common/protocol/result.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"
#include "server/cli/views/cells.h"
#include "server/cli/views/run_view.h"

#define DEFAULT_LIMIT 20

static int list_page(struct cli *cli, const char *route, void (*print)(const json_t *page))
{
    const struct flags *flags = &cli->flags;
    struct buffer path = {0};
    buffer_printf(&path, "/api/v1/%s?limit=%" PRId64, route,
                  flags->limit ? flags->limit : DEFAULT_LIMIT);
    client_add_query(&path, "cursor", flags->cursor);
    client_add_query(&path, "project", flags->project);
    client_add_query(&path, "suite", flags->suite);
    client_add_query(&path, "branch", flags->branch);
    client_add_query(&path, "commit", flags->commit);
    client_add_query(&path, "state", flags->state);
    client_add_query(&path, "verdict", flags->verdict);
    json_t *page = query_get(cli, &path);
    int64_t next = json_get_int(page, "next");
    int status = cli_print_response(cli, page, print);
    if (next && !cli->arguments.json)
        printf("For more, add --cursor %" PRId64 ".\n", next);
    return status;
}

static void print_runs(const json_t *page)
{
    const json_t *runs = json_object_get(page, "runs");
    struct table table = {">RUN|PROJECT|BRANCH|COMMIT|RESULT|>JOBS|>PASS|>FAIL|SUBMITTED|FROM"};
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        struct counts counts = counts_from_json(json_object_get(run, "counts"));
        enum style style;
        const char *status = run_view_status(run, &style);
        cell_add_int(&table, run, "id");
        cell_add_text(&table, run, "project");
        cell_add_text(&table, run, "branch");
        table_add(&table, STYLE_PLAIN, "%.10s%s", json_get_text_or(run, "commit", "-"),
                  json_get_bool(run, "dirty") ? "+" : "");
        table_add(&table, style, "%s", status);
        table_add(&table, STYLE_PLAIN, "%" PRId64 "/%" PRId64, json_get_int(run, "jobs_done"),
                  json_get_int(run, "job_count"));
        table_add(&table, STYLE_PLAIN, "%" PRId64, counts.passed);
        table_add(&table, STYLE_PLAIN, "%" PRId64, counts.failed + counts.crashed);
        cell_add_time(&table, run, "created_at");
        if (json_get_int(run, "retry_of"))
            table_add(&table, STYLE_DIM, "retry of %" PRId64, json_get_int(run, "retry_of"));
        else
            table_add(&table, STYLE_DIM, "%s", json_get_text_or(run, "origin", "-"));
    }
    cells_print(&table, "No run matches.");
}

static void print_queue(const json_t *page)
{
    const json_t *jobs = json_object_get(page, "jobs");
    struct buffer out = {0};
    bool colour = stream_has_colour(stdout);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        const char *reason = json_get_text(job, "reason");
        int64_t since = json_get_int(job, reason ? "queued_at" : "started_at");
        int64_t time = since && since < clock_wall() ? (clock_wall() - since) / SECOND * SECOND : 0;
        char *label = run_view_job_label(job);
        char *line = mem_printf("Run %" PRId64 " (%s), %s: %s for %s", json_get_int(job, "run"),
                                json_get_text_or(job, "project", ""), label,
                                json_get_text_or(job, "state", ""), units_duration(time).text);
        style_add(&out, colour, reason ? STYLE_BOLD : STYLE_PLAIN, line);
        buffer_add(&out, reason ? "\n  " : "");
        style_add(&out, false, STYLE_PLAIN, reason ? reason : "");
        buffer_add(&out, "\n");
        free(line);
        free(label);
    }
    fputs(out.length ? out.data : "No job is waiting or running.\n", stdout);
    buffer_free(&out);
}

static int run_runs(struct cli *cli)
{
    return list_page(cli, "runs", print_runs);
}

static int run_queue(struct cli *cli)
{
    return list_page(cli, "queue", print_queue);
}

#define FILTER(name, word)                                                                         \
#name, FIELD_TEXT, FLAG(name), .argument = (word), .help = "only this " #name
#define LIMIT_FLAG                                                                                 \
    "limit", FIELD_INT, FLAG(limit), 1, 1000, .argument = "N",                                     \
                                              .help = "the number of rows; default 20"
#define CURSOR_FLAG                                                                                \
    "cursor", FIELD_TEXT, FLAG(cursor), .argument = "ID", .help = "continue from the previous page"

static const struct field RUNS_FLAGS[] = {
    {FILTER(project, "NAME")},
    {FILTER(branch, "NAME")},
    {FILTER(commit, "ID")},
    {FILTER(state, "queued|running|done")},
    {FILTER(verdict, "VERDICT")},
    {LIMIT_FLAG},
    {CURSOR_FLAG},
    {0},
};

const struct command RUNS_COMMAND = {
    "runs",
    "list runs, newest first",
    {PROGRAM " runs", "[OPTIONS]", "Lists runs, newest first. A '+' marks a modified checkout.",
     RUNS_FLAGS, .takes_json = true},
    0,
    run_runs,
};

static const struct field QUEUE_FLAGS[] = {
    {FILTER(project, "NAME")},
    {FILTER(suite, "NAME")},
    {FILTER(state, "queued|running")},
    {LIMIT_FLAG},
    {CURSOR_FLAG},
    {0},
};

const struct command QUEUE_COMMAND = {
    "queue",
    "list the jobs that are waiting or running",
    {PROGRAM " queue", "[OPTIONS]",
     "Lists the jobs that are not done, oldest first, and why they are waiting.", QUEUE_FLAGS,
     .takes_json = true},
    0,
    run_queue,
};
