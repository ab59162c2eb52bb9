/* ci-farm wait, show and cancel, and the live progress that run shares. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/protocol/verdict.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"
#include "server/cli/views/run_view.h"
#include "server/cli/run_watch.h"

#define LIVE_ROWS 20

struct progress {
    FILE *stream;
    bool redraws;
    size_t lines_drawn;
    json_t *said; /* for plain lines: the gist of what was last printed of each job */
    int64_t start;
};

static void erase(struct progress *progress)
{
    if (progress->lines_drawn)
        fprintf(progress->stream, "\r\033[%zuA\033[J", progress->lines_drawn);
    progress->lines_drawn = 0;
}

/* Every line fits the width, and all fit the height, or moving the cursor up would miscount. */
static void redraw(struct progress *progress, const json_t *run)
{
    struct buffer out = {0};
    size_t height = terminal_height(progress->stream);
    size_t rows = height && height < LIVE_ROWS + 6 ? height / 2 : LIVE_ROWS;
    run_view_jobs(run, rows, &out, stream_has_colour(progress->stream),
              terminal_width(progress->stream));
    buffer_printf(&out, "%" PRId64 " of %" PRId64 " jobs done, %s\n",
                  json_get_int(run, "jobs_done"), json_get_int(run, "job_count"),
                  units_duration((clock_monotonic() - progress->start) / SECOND * SECOND).text);
    const json_t *jobs = json_object_get(run, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        if (text_equal(json_get_text(job, "state"), "queued")) {
            buffer_printf(&out, "Job %" PRId64 " waits: ", json_get_int(job, "id"));
            style_add(&out, false, STYLE_PLAIN, json_get_text_or(job, "reason", ""));
            buffer_add(&out, "\n");
            break;
        }
    }
    erase(progress);
    fprintf(progress->stream, "\033[?7l%s\033[?7h", out.data); /* without line wrap */
    for (const char *at = out.data; (at = strchr(at, '\n')); at++)
        progress->lines_drawn++;
    buffer_free(&out);
}

static void print_changes(struct progress *progress, const json_t *jobs)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        enum style style;
        const char *status = run_view_status(job, &style);
        const char *reason = text_equal(status, "queued") ? json_get_text(job, "reason") : NULL;
        char *id = mem_printf("%" PRId64, json_get_int(job, "id"));
        /* A reason's first words tell its kind; the counts after them change too often to print. */
        char *gist = mem_printf("%s %.12s", status, reason ? reason : "");
        if (!text_equal(json_get_text(progress->said, id), gist)) {
            char *label = run_view_job_label(job);
            char *line =
                mem_printf("%s: %s%s%s", label, status, reason ? ". " : "", reason ? reason : "");
            char *safe = text_printable(line);
            fprintf(progress->stream, "%s\n", safe);
            json_set_text(progress->said, id, gist);
            free(safe);
            free(line);
            free(label);
        }
        free(gist);
        free(id);
    }
}

static void print_heading(FILE *stream, const json_t *run)
{
    struct buffer out = {0};
    run_view_heading(run, &out, stream_has_colour(stream));
    fputs(out.data, stream);
    buffer_free(&out);
}

static void print_run(struct cli *cli, const json_t *run)
{
    if (cli->arguments.json)
        cli_print_json(cli, run);
    else
        run_results_print(cli, run);
}

/* Returns the run as last seen, which is not done if the wait was cut short. */
static json_t *follow(struct cli *cli, json_t *run)
{
    FILE *stream = cli_message_stream(cli);
    struct progress progress = {stream, stream_is_terminal(stream), 0, json_object(),
                                clock_monotonic()};
    struct run_watch watch = {run};
    while (!json_get_text(watch.run, "verdict")) {
        if (progress.redraws)
            redraw(&progress, watch.run);
        else
            print_changes(&progress, watch.changed ? watch.changed : json_object_get(run, "jobs"));
        fflush(stream);
        if (!run_watch_update(cli, &watch, progress.redraws ? "0.5" : "1"))
            break;
    }
    run = run_watch_finish(&watch);
    if (json_get_text(run, "verdict"))
        erase(&progress);
    if (json_object_size(progress.said))
        fputs("\n", stream);
    json_decref(progress.said);
    return run;
}

int run_follow(struct cli *cli, json_t *run)
{
    int64_t id = json_get_int(run, "id");
    cli_catch_interrupts(cli);
    print_heading(cli_message_stream(cli), run);
    run = follow(cli, run);

    int status = COMMAND_FAILED;
    if (json_get_text(run, "verdict")) {
        print_run(cli, run);
        status = (int)verdict_exit_status(verdict_from_name(json_get_text(run, "verdict")));
    } else if (cli->interrupted) {
        fprintf(stderr,
                "\nRun %" PRId64 " carries on without you. Follow it with '" PROGRAM
                " wait %" PRId64 "', or stop it with '" PROGRAM " cancel %" PRId64 "'.\n",
                id, id, id);
        if (cli->arguments.json)
            cli_print_json(cli, run);
        status = EXIT_INTERRUPTED;
    } else {
        error_remedy(&cli->error, "the run is kept: '" PROGRAM " wait %" PRId64 "' picks it up",
                     id);
    }
    json_decref(run);
    return status;
}

int run_follow_submitted(struct cli *cli, json_t *run)
{
    if (!cli->flags.detach)
        return run_follow(cli, run);
    int64_t id = json_get_int(run, "id");
    if (cli->arguments.json)
        cli_print_json(cli, run);
    else
        printf("Run %" PRId64 " is submitted; follow it with '" PROGRAM " wait %" PRId64 "'.\n", id,
               id);
    json_decref(run);
    return EXIT_PASSED;
}

static json_t *call_on_run(struct cli *cli, const char *method, const char *suffix)
{
    int64_t id;
    if (!cli_parse_id(cli, "run", &id) || !cli_connect(cli))
        return NULL;
    char *path = mem_printf("/api/v1/runs/%" PRId64 "%s", id, suffix);
    json_t *run = cli_call(cli, (struct client_request){method, path});
    free(path);
    return run;
}

static int run_wait(struct cli *cli)
{
    json_t *run = call_on_run(cli, "GET", "");
    return run ? run_follow(cli, run) : COMMAND_FAILED;
}

static int run_show(struct cli *cli)
{
    json_t *run = call_on_run(cli, "GET", "");
    if (!run)
        return COMMAND_FAILED;
    if (!cli->arguments.json)
        print_heading(stdout, run);
    print_run(cli, run);
    json_decref(run);
    return EXIT_PASSED;
}

static int run_cancel(struct cli *cli)
{
    json_t *run = call_on_run(cli, "POST", "/cancel");
    if (!run)
        return COMMAND_FAILED;
    const char *verdict = json_get_text_or(run, "verdict", "");
    if (cli->arguments.json)
        cli_print_json(cli, run);
    else if (verdict_from_name(verdict) == VERDICT_CANCELLED)
        printf("Run %" PRId64 " is cancelled.\n", json_get_int(run, "id"));
    else
        printf("Run %" PRId64 " had already ended: %s.\n", json_get_int(run, "id"), verdict);
    json_decref(run);
    return EXIT_PASSED;
}

const struct command WAIT_COMMAND = {
    "wait",
    "wait for a run and print its results",
    {PROGRAM " wait", "RUN", "Waits for a run, prints its results, and exits as 'run' would.",
     .takes_json = true},
    1,
    run_wait,
};

const struct command SHOW_COMMAND = {
    "show",
    "print a run as it is now",
    {PROGRAM " show", "RUN", "Prints a run's jobs by device, and why they wait or did not pass.",
     .takes_json = true},
    1,
    run_show,
};

const struct command CANCEL_COMMAND = {
    "cancel",
    "stop a run",
    {PROGRAM " cancel", "RUN",
     "Stops the jobs of a run that are not done. The others keep their results.",
     .takes_json = true},
    1,
    run_cancel,
};
