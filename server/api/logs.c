/*
 * Serves a job's log: whole, by Range, or followed live with ?offset= and ?wait=. Also counts its
 * lines and searches it.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/routes.h"
#include "server/http/download.h"
#include "server/storage/log_files.h"
#include "server/storage/log_scan.h"

struct log_slice {
    struct log_reader reader;
    int64_t start;
};

static int64_t read_slice(void *context, int64_t position, char *bytes, size_t capacity)
{
    struct log_slice *slice = context;
    return log_reader_read(&slice->reader, slice->start + position, bytes, capacity);
}

static void close_slice(void *context)
{
    log_reader_close(&((struct log_slice *)context)->reader);
    free(context);
}

/* Takes ownership of the reader. */
static void send_log(struct http_request *request, struct log_reader *reader, int64_t offset)
{
    int64_t length = reader->length;
    int64_t start = offset < length ? offset : length;
    int64_t end = length;
    unsigned status = download_choose_range(request, "the log", length, &start, &end);
    if (!status) {
        log_reader_close(reader);
        return;
    }
    struct log_slice *slice = mem_alloc(sizeof(*slice));
    *slice = (struct log_slice){*reader, start};
    http_reply_stream(request, status,
                      &(struct http_stream){"text/plain; charset=utf-8", end - start, read_slice,
                                            close_slice, slice});
}

/* Returns true if the job has not changed since the read, so its next change wakes a waiter. */
static bool is_unchanged(const struct scheduler *scheduler, int64_t job_id, const json_t *found)
{
    int64_t attempt_id = json_get_int(found, "id");
    const struct job *job = scheduler_job(scheduler, job_id);
    if (attempt_id)
        return scheduler_attempt(scheduler, attempt_id) != NULL;
    return job && job->state != WORK_DONE && job->attempts == json_get_int(found, "attempts");
}

static void show_without_waiting(struct http_request *request);

static void reply_or_wait(struct http_request *request, const json_t *found, bool may_wait)
{
    struct service *service = service_of(request);
    int64_t job_id, wait, offset = 0;
    if (!params_id(request, &job_id) || !params_wait(request, &wait) ||
        !params_int(request, "offset", 0, INT64_MAX, &offset))
        return;

    int64_t attempt_id = json_get_int(found, "id");
    bool job_done = text_equal(json_get_text(found, "job_state"), "done");
    bool complete = attempt_id ? text_equal(json_get_text(found, "state"), "done") : job_done;
    if (!attempt_id && http_query(request, "attempt") && (job_done || !wait)) {
        http_reply_error(request, 404, "job %" PRId64 " has no attempt %s; it has had %" PRId64,
                         job_id, http_query(request, "attempt"), json_get_int(found, "attempts"));
        return;
    }

    struct log_reader reader = {.fd = -1};
    struct error error;
    if (attempt_id && !log_reader_open(&reader, service->logs.dir, attempt_id, &error)) {
        http_reply_from_error(request, &error);
    } else if (reader.fd < 0 && json_get_int(found, "log_length")) {
        http_reply_error(request, 410, "retention has removed this log of job %" PRId64, job_id);
    } else if (may_wait && wait && reader.length <= offset &&
               is_unchanged(service->scheduler, job_id, found)) {
        log_reader_close(&reader);
        waiters_add(&service->log_waiters, job_id, request, wait, show_without_waiting, NULL);
    } else if (may_wait && wait && reader.length <= offset && !complete &&
               store_writes_are_blocked(service->store)) {
        /* The job's change cannot be committed yet. An immediate reply would cause a busy loop. */
        log_reader_close(&reader);
        waiters_add(&service->log_waiters, job_id, request, wait < SECOND ? wait : SECOND,
                    show_without_waiting, NULL);
    } else {
        http_add_header(request, "CI-Farm-Attempt", "%" PRId64, json_get_int(found, "number"));
        http_add_header(request, "CI-Farm-Log-Complete", complete ? "true" : "false");
        send_log(request, &reader, offset);
    }
}

static void on_attempt_may_wait(json_t *found, const struct error *error, void *request)
{
    if (!api_read_failed(request, found, error, "job"))
        reply_or_wait(request, found, true);
    json_decref(found);
}

static void on_attempt_no_wait(json_t *found, const struct error *error, void *request)
{
    if (!api_read_failed(request, found, error, "job"))
        reply_or_wait(request, found, false);
    json_decref(found);
}

/*
 * If the request is for an attempt that its agent has received, returns what query_attempt would.
 * Otherwise returns NULL. This saves live logs from waiting for database commits.
 */
static json_t *find_running(const struct scheduler *scheduler,
                            const struct query_parameters *parameters)
{
    const struct job *job = scheduler_job(scheduler, parameters->id);
    const struct attempt *attempt = job ? job->attempt : NULL;
    if (!attempt || !(attempt->sent || attempt->in_last_poll) ||
        (parameters->attempt && parameters->attempt != attempt->number))
        return NULL;
    return json_pack("{s:I,s:I}", "id", (json_int_t)attempt->id, "number",
                     (json_int_t)attempt->number);
}

static void look_up_attempt(struct http_request *request, store_read_done *done)
{
    const struct service *service = service_of(request);
    struct query_parameters parameters = {0};
    if (!api_parse_attempt(request, &parameters))
        return;
    json_t *running = find_running(service->scheduler, &parameters);
    if (running)
        done(running, NULL, request);
    else
        store_read_as(service->store, READ_LOOKUP, query_attempt, &parameters, done, request);
}

static void show_without_waiting(struct http_request *request)
{
    look_up_attempt(request, on_attempt_no_wait);
}

void logs_show(struct http_request *request)
{
    look_up_attempt(request, on_attempt_may_wait);
}

/* ---- Counting lines and searching ---- */

/* Scans run on the thread pool one at a time, so that they leave threads free for writing logs. */
#define SCAN_QUEUE_LIMIT 64

/* Test runners print these for a failed test. The last three indicate a crash. */
static const char *const FAILURE_WORDS[] = {
    "FAILED",
    "FAIL",
    "not ok",
    ": Failure",
    "***Failed",
    "***Exception",
    "***Timeout",
    "= FAILURES =",
    "= ERRORS =",
    "... ERROR",
    "Segmentation fault",
    "Fatal Python error",
    "core dumped",
    NULL,
};
/* These are weaker evidence, since passing tests print them too. */
static const char *const ERROR_WORDS[] = {
    "error:",    "Error:",      "ERROR",     "Traceback (most recent call last)",
    "Assertion", "panicked at", "not found", NULL,
};

struct scan {
    struct http_request *request;
    struct log_reader log;
    struct log_search search; /* if it has no texts, the scan counts lines */
    const char *user_text[2];
    int64_t offset;
    json_t *reply;
    bool ok;
};

static void run_scan(void *task)
{
    struct scan *scan = task;
    json_t *found = json_array();
    bool searches = scan->search.texts != NULL;
    scan->ok = searches ? log_scan_search(&scan->log, &scan->search, &scan->offset, found)
                        : log_scan_lines(&scan->log, &scan->offset, found);
    json_object_set_new(scan->reply, searches ? "matches" : "lines", found);
    if (scan->log.length - scan->offset >= (searches ? 1 : LOG_SCAN_BLOCK))
        json_set_int(scan->reply, "next", scan->offset);
}

static void free_scan(struct scan *scan)
{
    log_reader_close(&scan->log);
    json_decref(scan->reply);
    free(scan);
}

static void on_scan_done(void *task)
{
    struct scan *scan = task;
    struct api *api = api_of(scan->request);
    vec_remove(&api->log_scans, scan);
    if (api->log_scans.count)
        loop_run_task(api->service->loop, run_scan, on_scan_done, api->log_scans.items[0]);
    else
        vec_free(&api->log_scans);
    if (scan->ok)
        http_reply_json(scan->request, 200, json_incref(scan->reply));
    else
        http_reply_error(scan->request, 500, "the log is damaged; restore it from a backup");
    free_scan(scan);
}

/* Returns true if the scan was queued. Otherwise the request has been answered. */
static bool start_scan(struct scan *scan, const json_t *attempt)
{
    struct http_request *request = scan->request;
    struct api *api = api_of(request);
    int64_t id = json_get_int(attempt, "id");
    struct error error;
    if (id && !log_reader_open(&scan->log, api->service->logs.dir, id, &error)) {
        http_reply_from_error(request, &error);
        return false;
    }
    if (scan->log.fd < 0 && json_get_int(attempt, "log_length")) {
        http_reply_error(request, 410, "retention has removed this log of job %s",
                         request->path_param);
        return false;
    }
    scan->reply = json_pack("{s:I,s:b}", "length", (json_int_t)scan->log.length, "complete",
                            text_equal(json_get_text(attempt, id ? "state" : "job_state"), "done"));
    if (id)
        json_set_int(scan->reply, "attempt", json_get_int(attempt, "number"));

    if (!scan->search.texts && !http_query(request, "offset")) {
        http_reply_json(request, 200, json_incref(scan->reply));
        return false;
    }
    if (api->log_scans.count == SCAN_QUEUE_LIMIT) {
        http_reply_error(request, 429, "many logs are being searched; try again in a moment");
        return false;
    }
    vec_push(&api->log_scans, scan);
    if (api->log_scans.count == 1)
        loop_run_task(api->service->loop, run_scan, on_scan_done, scan);
    return true;
}

static void on_scan_attempt(json_t *attempt, const struct error *error, void *context)
{
    struct scan *scan = context;
    bool is_named = http_query(scan->request, "attempt") != NULL;
    const json_t *found = is_named && !json_get_int(attempt, "id") ? NULL : attempt;
    if (api_read_failed(scan->request, found, error, is_named ? "such attempt of job" : "job") ||
        !start_scan(scan, found))
        free_scan(scan);
    json_decref(attempt);
}

/* Takes ownership of scan. */
static void prepare_scan(struct http_request *request, struct scan *scan)
{
    struct query_parameters parameters = {0};
    scan->request = request;
    scan->log.fd = -1;
    if (!api_parse_attempt(request, &parameters) ||
        !params_int(request, "offset", 0, INT64_MAX, &scan->offset)) {
        free_scan(scan);
    } else if (!scan->search.texts && scan->offset % LOG_SCAN_BLOCK) {
        http_reply_error(request, 400, "lines are counted by blocks; give a multiple of %" PRId64,
                         LOG_SCAN_BLOCK);
        free_scan(scan);
    } else {
        store_read(service_of(request)->store, query_attempt, &parameters, on_scan_attempt, scan);
    }
}

void logs_count_lines(struct http_request *request)
{
    prepare_scan(request, mem_alloc(sizeof(struct scan)));
}

void logs_search(struct http_request *request)
{
    const char *text = http_query(request, "q"), *preset = http_query(request, "for");
    const char *const *words = text_equal(preset, "failure") ? FAILURE_WORDS
                               : text_equal(preset, "error") ? ERROR_WORDS
                                                             : NULL;
    struct query_parameters page = {0};
    if (!api_parse_page(request, &page))
        return;
    if (!words && (!text || !*text || strlen(text) > LOG_SCAN_TEXT_LIMIT)) {
        http_reply_error(
            request, 400,
            "there is nothing to search for, or too much; give q= with up to %d bytes, "
            "or for=failure or for=error",
            LOG_SCAN_TEXT_LIMIT);
        return;
    }
    struct scan *scan = mem_alloc(sizeof(*scan));
    scan->user_text[0] = text;
    scan->search =
        (struct log_search){words ? words : scan->user_text, words != NULL, (size_t)page.limit};
    prepare_scan(request, scan);
}
