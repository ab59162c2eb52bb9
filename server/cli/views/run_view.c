#include "server/cli/views/run_view.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol/device.h"
#include "common/protocol/result.h"
#include "common/protocol/verdict.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/views/explain_view.h"

#define JOBS_EXPLAINED 8
#define LOG_TAIL_LINES 8
#define LOG_TAIL_BYTES "2000"

static const json_t *attrs_of(const json_t *job)
{
    return json_object_get(json_object_get(job, "device"), "attrs");
}

static bool is_done(const json_t *job_or_run)
{
    return text_equal(json_get_text(job_or_run, "state"), "done");
}

const char *run_view_status(const json_t *job_or_run, enum style *style)
{
    const char *name = json_get_text(job_or_run, "verdict");
    enum exit_status status = verdict_exit_status(verdict_from_name(name));
    *style = !name                         ? STYLE_PLAIN
             : status == EXIT_PASSED       ? STYLE_GOOD
             : status == EXIT_TESTS_FAILED ? STYLE_BAD
                                           : STYLE_WARNING;
    return name ? name : json_get_text_or(job_or_run, "state", "unknown");
}

void run_view_heading(const json_t *run, struct buffer *out, bool colour)
{
    struct buffer text = {0};
    const char *branch = json_get_text(run, "branch");
    const char *commit = json_get_text(run, "commit");
    buffer_printf(&text, "Run %" PRId64 ": %s", json_get_int(run, "id"),
                  json_get_text_or(run, "project", ""));
    if (branch)
        buffer_printf(&text, ", %s", branch);
    if (commit)
        buffer_printf(&text, " at %.10s", commit);
    if (json_get_bool(run, "dirty"))
        buffer_add(&text, " (modified)");
    style_add(out, colour, STYLE_BOLD, text.data);
    buffer_add(out, "\n");
    buffer_free(&text);
}

static char *suite_label(const json_t *job)
{
    const char *suite = json_get_text_or(job, "suite", "");
    int64_t shards = json_get_int(job, "shards");
    if (shards <= 1)
        return mem_strdup(suite);
    return mem_printf("%s %" PRId64 "/%" PRId64, suite, json_get_int(job, "shard") + 1, shards);
}

/* The id comes first, so that identical cards stay apart where a narrow table cuts the model. */
static char *device_label(const json_t *job)
{
    const json_t *attrs = attrs_of(job);
    if (!attrs)
        return mem_strdup(json_get_text_or(job, "group", json_get_text_or(job, "where", "-")));
    return mem_printf("#%" PRId64 " %s%s", json_get_int(attrs, "id"),
                      device_is_host(attrs) ? "host: " : "", device_name(attrs));
}

char *run_view_job_label(const json_t *job)
{
    char *suite = suite_label(job);
    char *device = device_label(job);
    const char *host = json_get_text(attrs_of(job), "host");
    char *label = mem_printf("job %" PRId64 " (%s on %s%s%s)", json_get_int(job, "id"), suite,
                             device, host ? ", " : "", host ? host : "");
    free(device);
    free(suite);
    return label;
}

static void add_count(struct table *table, const json_t *job, int64_t count, enum style style)
{
    if (is_done(job))
        table_add(table, count ? style : STYLE_DIM, "%" PRId64, count);
    else
        table_add(table, STYLE_DIM, "-");
}

static void add_row(struct table *table, const json_t *job)
{
    enum style style;
    const char *status = run_view_status(job, &style);
    struct counts counts = counts_from_json(json_object_get(job, "counts"));
    const json_t *duration = json_object_get(job, "duration_ms");
    char *suite = suite_label(job);
    char *device = device_label(job);
    table_add(table, STYLE_PLAIN, "%" PRId64, json_get_int(job, "id"));
    table_add(table, STYLE_PLAIN, "%s", suite);
    table_add(table, STYLE_PLAIN, "%s", device);
    table_add(table, STYLE_PLAIN, "%s", json_get_text_or(attrs_of(job), "host", "-"));
    table_add(table, style, "%s", status);
    add_count(table, job, counts.passed, STYLE_PLAIN);
    add_count(table, job, counts.failed + counts.crashed, STYLE_BAD);
    add_count(table, job, counts.skipped, STYLE_PLAIN);
    table_add(table, STYLE_DIM, "%s",
              duration ? units_duration(json_integer_value(duration)).text : "-");
    free(device);
    free(suite);
}

void run_view_jobs(const json_t *run, size_t limit, struct buffer *out, bool colour, size_t width)
{
    const json_t *jobs = json_object_get(run, "jobs");
    size_t count = json_array_size(jobs);
    struct table table = {">JOB|SUITE|DEVICE|HOST|RESULT|>PASS|>FAIL|>SKIP|>TIME"};
    size_t shown = 0;
    for (size_t i = 0; i < count && shown < limit; i++) {
        const json_t *job = json_array_get(jobs, i);
        if (count - i <= limit - shown || !is_done(job)) {
            add_row(&table, job);
            shown++;
        }
    }
    table_render(&table, out, colour, width);
}

void run_view_left_out(const json_t *run, struct buffer *out)
{
    struct strings sentences = {0};
    json_get_strings(run, "left_out", &sentences);
    for (size_t i = 0; i < sentences.count; i++) {
        buffer_add(out, "Left out: ");
        style_add(out, false, STYLE_PLAIN, sentences.items[i]);
        buffer_add(out, "\n");
    }
    strings_free(&sentences);
}

/* ---- Why ---- */

/* Adds the last lines of text that are not blank, indented. */
static void add_last_lines(struct buffer *out, const char *text, size_t limit)
{
    struct strings lines = {0};
    for (const char *at = text; *at; at += *at == '\n') {
        size_t length = strcspn(at, "\n");
        if (strspn(at, " \t\r") < length)
            strings_take(&lines, mem_strndup(at, length));
        at += length;
    }
    size_t first = lines.count > limit ? lines.count - limit : 0;
    for (size_t i = first; i < lines.count; i++) {
        buffer_add(out, "      ");
        style_add(out, false, STYLE_PLAIN, lines.items[i]);
        buffer_add(out, "\n");
    }
    strings_free(&lines);
}

struct tail {
    bool done;
    struct buffer bytes;
};

static bool add_to_tail(const char *bytes, size_t length, void *context)
{
    buffer_append(&((struct tail *)context)->bytes, bytes, length);
    return true;
}

static void on_tail_read(const struct client_reply *reply, void *context)
{
    (void)reply;
    ((struct tail *)context)->done = true;
}

static void add_log_tail(struct cli *cli, int64_t job_id, struct buffer *out)
{
    struct tail tail = {0};
    char *path = mem_printf("/api/v1/jobs/%" PRId64 "/log", job_id);
    client_send(cli->client, &(struct client_request){"GET", path, "Range: bytes=-" LOG_TAIL_BYTES,
                                                      .sink = add_to_tail, .done = on_tail_read,
                                                      .context = &tail});
    while (!tail.done)
        uv_run(&cli->loop, UV_RUN_ONCE);
    char *text = text_repaired(buffer_text(&tail.bytes), tail.bytes.length);
    if (tail.bytes.length)
        buffer_add(out, "  Its log ends:\n");
    add_last_lines(out, text, LOG_TAIL_LINES);
    free(text);
    free(path);
    buffer_free(&tail.bytes);
}

static bool is_red(const json_t *job)
{
    return verdict_exit_status(verdict_from_name(json_get_text(job, "verdict"))) ==
           EXIT_TESTS_FAILED;
}

/* Whether the job is behind a finding that names a cause, or behind one that does not. */
static bool is_in_finding(const json_t *findings, const json_t *job, bool unexplained)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const json_t *ids = json_object_get(finding, "jobs");
        if (json_get_bool(finding, "unexplained") != unexplained)
            continue;
        for (size_t j = 0; j < json_array_size(ids); j++) {
            if (json_integer_value(json_array_get(ids, j)) == json_get_int(job, "id"))
                return true;
        }
    }
    return false;
}

/* "3 of 9 tests failed." is in the table already, and so is a plain pass. */
static bool reason_adds_something(const json_t *job)
{
    const char *reason = json_get_text(job, "reason");
    enum verdict verdict = verdict_from_name(json_get_text(job, "verdict"));
    if (!reason || verdict == VERDICT_CANCELLED)
        return false;
    bool is_one_sentence = !strstr(reason, ". ");
    if (verdict == VERDICT_PASSED)
        return !is_one_sentence || json_get_int(json_object_get(job, "counts"), "flaky");
    return !is_one_sentence ||
           !(text_ends_with(reason, " test failed.") || text_ends_with(reason, " tests failed.")) ||
           !isdigit((unsigned char)*reason);
}

/* Those that did not pass, and then those that passed with a remark. */
static void list_jobs_to_explain(const json_t *jobs, const json_t *findings, struct vec *listed)
{
    for (int passes = 0; passes <= 1; passes++) {
        for (size_t i = 0; i < json_array_size(jobs); i++) {
            json_t *job = json_array_get(jobs, i);
            bool passed = verdict_from_name(json_get_text(job, "verdict")) == VERDICT_PASSED;
            if (passed == passes && json_get_text(job, "reason") &&
                (reason_adds_something(job) || (!passed && !findings && is_red(job))))
                vec_push(listed, job);
        }
    }
}

/* findings is NULL if the server gave none. */
static void add_reasons(struct cli *cli, const json_t *jobs, const json_t *findings,
                        struct buffer *out, bool colour)
{
    struct vec listed = {0};
    list_jobs_to_explain(jobs, findings, &listed);
    for (size_t i = 0; i < listed.count && i < JOBS_EXPLAINED; i++) {
        const json_t *job = listed.items[i];
        char *label = run_view_job_label(job);
        label[0] = 'J';
        buffer_add(out, "\n");
        style_add(out, colour, STYLE_BOLD, label);
        buffer_add(out, "\n  ");
        style_add(out, false, STYLE_PLAIN, json_get_text(job, "reason"));
        buffer_add(out, "\n");
        if (is_red(job) &&
            (is_in_finding(findings, job, true) || !is_in_finding(findings, job, false)))
            add_log_tail(cli, json_get_int(job, "id"), out);
        free(label);
    }
    if (listed.count > JOBS_EXPLAINED)
        buffer_printf(out, "\nThe reasons of %zu more jobs are in --json.\n",
                      listed.count - JOBS_EXPLAINED);
    vec_free(&listed);
}

void run_results_print(struct cli *cli, const json_t *run)
{
    bool colour = stream_has_colour(stdout);
    struct buffer out = {0};
    run_view_jobs(run, SIZE_MAX, &out, colour, terminal_width(stdout));
    run_view_left_out(run, &out);
    int64_t id = json_get_int(run, "id");
    json_t *explanation = cli_get(cli, "/api/v1/runs/%" PRId64 "/explain", id);
    const json_t *findings = json_object_get(explanation, "findings");
    add_reasons(cli, json_object_get(run, "jobs"), findings, &out, colour);
    explain_view(explanation, FINDINGS_BRIEF, &out, colour);
    if (json_array_size(findings))
        buffer_printf(&out, "\nFor more, see '" PROGRAM " explain %" PRId64 "'.\n", id);
    json_decref(explanation);

    enum style style;
    const char *status = run_view_status(run, &style);
    buffer_printf(&out, "\nRun %" PRId64 ": ", json_get_int(run, "id"));
    style_add(&out, colour, style, status);
    puts(out.data);
    fflush(stdout);
    buffer_free(&out);
}
