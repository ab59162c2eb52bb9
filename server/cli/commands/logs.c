/* ci-farm logs prints one job's log byte for byte, or the labelled logs of a run's jobs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"
#include "server/cli/run_watch.h"
#include "server/cli/views/run_view.h"
#include "server/cli/views/safe_print.h"

#define FOLLOW_WAIT_SECONDS 20
#define MAX_BUFFERED_LINE ((size_t)64 * 1024)

enum layout {
    LAYOUT_RAW,
    LAYOUT_PREFIXED, /* for following several jobs: each line starts with its job's id */
    LAYOUT_JSON,     /* collected in memory for --json */
};

struct reader {
    struct cli *cli;
    enum layout layout;
    int64_t job_id;
    int64_t attempt; /* 0 until the job has one */
    int64_t offset;
    struct buffer buffered;
    struct timer *timer;
    struct client_call *call;
    bool complete; /* the attempt's log has ended */
    bool failed;
    bool idle; /* no request is in progress or scheduled */
};

struct logs {
    struct cli *cli;
    int64_t id;
    struct vec readers;
};

static void print_buffered_lines(struct reader *reader, bool all)
{
    struct buffer *buffered = &reader->buffered;
    size_t start = 0;
    while (start < buffered->length) {
        const char *end = memchr(buffered->data + start, '\n', buffered->length - start);
        if (!end && !all && buffered->length - start < MAX_BUFFERED_LINE)
            break;
        size_t length = end ? (size_t)(end - buffered->data) - start : buffered->length - start;
        printf("[%" PRId64 "] ", reader->job_id);
        fwrite(buffered->data + start, 1, length, stdout);
        putchar('\n');
        start += length + (end != NULL);
    }
    buffer_drop_front(buffered, start);
}

static bool on_bytes(const char *bytes, size_t length, void *context)
{
    struct reader *reader = context;
    reader->offset += (int64_t)length;
    if (reader->layout == LAYOUT_RAW)
        fwrite(bytes, 1, length, stdout);
    else
        buffer_append(&reader->buffered, bytes, length);
    if (reader->layout == LAYOUT_PREFIXED)
        print_buffered_lines(reader, false);
    if (fflush(stdout) != 0)
        exit(cli_check_output(reader->cli) ? EXIT_PASSED
                                           : (int)log_report_error(&reader->cli->error, PROGRAM));
    return true;
}

static void on_read(const struct client_reply *reply, void *context)
{
    struct reader *reader = context;
    int64_t retry_delay = cli_retry_delay(reader->cli, reply);
    const char *attempt = client_reply_header(reply, "CI-Farm-Attempt");
    reader->call = NULL;
    if (attempt)
        text_to_int(attempt, &reader->attempt);
    reader->complete =
        reply->ok && text_equal(client_reply_header(reply, "CI-Farm-Log-Complete"), "true");
    reader->failed = !reply->ok && retry_delay < 0;
    reader->idle =
        reader->failed || (reply->ok && (reader->complete || !reader->cli->flags.follow));
    if (!reader->idle)
        timer_start(reader->timer, retry_delay);
    else if (reader->layout == LAYOUT_PREFIXED)
        print_buffered_lines(reader, true);
}

static void read_more(void *context)
{
    struct reader *reader = context;
    int64_t wait = reader->cli->flags.follow ? FOLLOW_WAIT_SECONDS : 0;
    struct buffer path = {0};
    buffer_printf(&path, "/api/v1/jobs/%" PRId64 "/log?offset=%" PRId64 "&wait=%" PRId64,
                  reader->job_id, reader->offset, wait);
    if (reader->attempt)
        buffer_printf(&path, "&attempt=%" PRId64, reader->attempt);
    reader->idle = false;
    reader->call = client_send(reader->cli->client,
                               &(struct client_request){"GET", path.data, .sink = on_bytes,
                                                        .wait = wait * SECOND, .done = on_read,
                                                        .context = reader});
    buffer_free(&path);
}

static struct reader *add_reader(struct logs *logs, const json_t *job, size_t job_count)
{
    struct cli *cli = logs->cli;
    bool several = job_count > 1;
    struct reader *reader = mem_alloc(sizeof(*reader));
    *reader = (struct reader){
        .cli = cli,
        .layout = cli->arguments.json            ? LAYOUT_JSON
                  : several && cli->flags.follow ? LAYOUT_PREFIXED
                                                 : LAYOUT_RAW,
        .job_id = json_get_int(job, "id"),
        .attempt = cli->flags.attempt,
        .timer = timer_open(&cli->loop, read_more, reader),
    };
    if (several && reader->layout != LAYOUT_JSON) {
        char *label = run_view_job_label(job);
        if (logs->readers.count && !cli->flags.follow)
            putchar('\n');
        safe_print_line(stdout, "==> %s <==", label);
        free(label);
    }
    vec_push(&logs->readers, reader);
    read_more(reader);
    return reader;
}

/* Moves on to the job's next attempt, if it was retried. Returns whether more output may come. */
static bool continue_reading(struct reader *reader, const json_t *job)
{
    if (!reader->idle)
        return true;
    if (reader->failed || !reader->cli->flags.follow || reader->cli->flags.attempt)
        return false;
    if (json_get_int(job, "attempts") <= reader->attempt)
        return !json_get_text(job, "verdict");
    reader->attempt++;
    reader->offset = 0;
    buffer_truncate(&reader->buffered, 0);
    fprintf(stderr, PROGRAM ": job %" PRId64 " starts again, as attempt %" PRId64 "\n",
            reader->job_id, reader->attempt);
    read_more(reader);
    return true;
}

/* Starts a reader for each new job. Returns whether any log may still grow. */
static bool update_readers(struct logs *logs, const json_t *jobs)
{
    bool more = false;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        struct reader *reader = i < logs->readers.count
                                    ? logs->readers.items[i]
                                    : add_reader(logs, job, json_array_size(jobs));
        while (!logs->cli->flags.follow && !reader->idle)
            uv_run(&logs->cli->loop, UV_RUN_ONCE);
        if (reader->failed)
            return false;
        more |= continue_reading(reader, job);
    }
    return more;
}

/* Returns an array of the run's jobs, or of the one job. Returns NULL on error. */
static json_t *fetch_jobs(const struct logs *logs, struct run_watch *watch)
{
    if (watch->run)
        return run_watch_update(logs->cli, watch, "0")
                   ? json_incref(json_object_get(watch->run, "jobs"))
                   : NULL;
    json_t *response = logs->readers.count ? cli_get(logs->cli, "/api/v1/jobs/%" PRId64, logs->id)
                                           : cli_get_run_or_job(logs->cli, logs->id);
    json_t *jobs = json_incref(json_object_get(response, "jobs"));
    if (jobs)
        watch->run = response;
    return jobs || !response ? jobs : json_pack("[o]", response);
}

static size_t count_idle(const struct logs *logs)
{
    size_t count = 0;
    for (size_t i = 0; i < logs->readers.count; i++)
        count += ((const struct reader *)logs->readers.items[i])->idle;
    return count;
}

/* Runs the readers for one second, or until one of them becomes idle. */
static void run_readers(struct logs *logs)
{
    size_t idle = count_idle(logs);
    for (int i = 0; i < 50 && count_idle(logs) == idle; i++)
        cli_sleep(logs->cli, SECOND / 50);
}

/* Adds each reader's JSON entry to entries, and frees the readers. Returns false if any failed. */
static bool close_readers(struct logs *logs, json_t *entries)
{
    bool ok = true;
    for (size_t i = 0; i < logs->readers.count; i++) {
        struct reader *reader = logs->readers.items[i];
        char *text = text_repaired(buffer_text(&reader->buffered), reader->buffered.length);
        json_array_append_new(entries,
                              json_pack("{s:I,s:I,s:b,s:s}", "job", (json_int_t)reader->job_id,
                                        "attempt", (json_int_t)reader->attempt, "complete",
                                        reader->complete, "text", text));
        ok &= !reader->failed;
        free(text);
        client_cancel(reader->call);
        timer_close(&reader->timer);
        buffer_free(&reader->buffered);
        free(reader);
    }
    vec_free(&logs->readers);
    return ok;
}

static int run_logs(struct cli *cli)
{
    struct logs logs = {cli};
    struct run_watch watch = {0};
    if (!cli_parse_id(cli, "job or run", &logs.id) || !cli_connect(cli))
        return COMMAND_FAILED;
    json_t *jobs = fetch_jobs(&logs, &watch);
    while (jobs && update_readers(&logs, jobs)) {
        run_readers(&logs);
        json_decref(jobs);
        jobs = fetch_jobs(&logs, &watch);
    }
    json_t *document = json_pack("{s:[]}", "logs");
    bool ok = close_readers(&logs, json_object_get(document, "logs")) && jobs;
    if (ok && cli->arguments.json)
        cli_print_json(cli, document);
    json_decref(document);
    json_decref(jobs);
    json_decref(run_watch_finish(&watch));
    return ok ? EXIT_PASSED : COMMAND_FAILED;
}

static const struct field FLAGS[] = {
    {"follow", FIELD_FLAG, FLAG(follow), .letter = 'f',
     .help = "print new output until the jobs finish"},
    {"attempt", FIELD_INT, FLAG(attempt), 1, INT32_MAX, .argument = "N",
     .help = "the attempt to use; default: the last"},
    {0},
};

const struct command LOGS_COMMAND = {
    "logs",
    "print the log of a job, or of a run's jobs",
    {PROGRAM " logs", "JOB|RUN [OPTIONS]",
     "Prints a job's log exactly as it was written. For a run with several jobs, each\n"
     "log gets a heading. With --follow, each line starts with its job's id instead.",
     FLAGS, .takes_json = true},
    1,
    run_logs,
};
