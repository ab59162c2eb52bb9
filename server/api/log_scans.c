/*
 * A log's length, its lines and searches of it. Scans run on the thread pool one at a time, so that
 * readers never take the threads that agents' logs are written on.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"
#include "server/storage/log_scan.h"

#define WAITING_LIMIT 64

/* What runners print for a test that failed, and what a process leaves when it dies. */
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
/* These say less, since tests that pass print them too. */
static const char *const ERROR_WORDS[] = {
    "error:",    "Error:",      "ERROR",     "Traceback (most recent call last)",
    "Assertion", "panicked at", "not found", NULL,
};

struct scan {
    struct http_request *request;
    struct log_reader log;
    struct log_search search; /* with no texts, it counts lines */
    const char *typed[2];
    int64_t offset;
    json_t *reply;
    bool ok;
};

static void perform(void *task)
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

static void on_performed(void *task)
{
    struct scan *scan = task;
    struct server *server = scan->request->context;
    vec_remove(&server->log_scans, scan);
    if (server->log_scans.count)
        loop_run_task(server->loop, perform, on_performed, server->log_scans.items[0]);
    else
        vec_free(&server->log_scans);
    if (scan->ok)
        http_reply_json(scan->request, 200, json_incref(scan->reply));
    else
        http_reply_error(scan->request, 500, "the log is damaged; restore it from a backup");
    free_scan(scan);
}

/* Returns whether the scan is under way; if not, the request is answered. */
static bool start(struct scan *scan, const json_t *attempt)
{
    struct http_request *request = scan->request;
    struct server *server = request->context;
    int64_t id = json_get_int(attempt, "id");
    struct error error;
    if (id && !log_reader_open(&scan->log, server->logs.folder, id, &error)) {
        http_reply_failure(request, &error);
        return false;
    }
    if (scan->log.fd < 0 && json_get_int(attempt, "log_length")) {
        http_reply_error(request, 410, "retention has removed this log of job %s",
                         request->argument);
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
    if (server->log_scans.count == WAITING_LIMIT) {
        http_reply_error(request, 429, "many logs are being searched; try again in a moment");
        return false;
    }
    vec_push(&server->log_scans, scan);
    if (server->log_scans.count == 1)
        loop_run_task(server->loop, perform, on_performed, scan);
    return true;
}

static void on_attempt(json_t *attempt, const struct error *error, void *context)
{
    struct scan *scan = context;
    bool is_named = http_query(scan->request, "attempt") != NULL;
    const json_t *found = is_named && !json_get_int(attempt, "id") ? NULL : attempt;
    if (read_failed(scan->request, found, error, is_named ? "such attempt of job" : "job") ||
        !start(scan, found))
        free_scan(scan);
    json_decref(attempt);
}

/* Takes scan over. */
static void look_up(struct http_request *request, struct scan *scan)
{
    const struct server *server = request->context;
    struct query_parameters parameters = {0};
    scan->request = request;
    scan->log.fd = -1;
    if (!parameter_id(request, &parameters.id) ||
        !parameter_int(request, "attempt", 1, INT32_MAX, &parameters.attempt) ||
        !parameter_int(request, "offset", 0, INT64_MAX, &scan->offset)) {
        free_scan(scan);
    } else if (!scan->search.texts && scan->offset % LOG_SCAN_BLOCK) {
        http_reply_error(request, 400, "lines are counted by blocks; give a multiple of %" PRId64,
                         LOG_SCAN_BLOCK);
        free_scan(scan);
    } else {
        store_read(server->store, query_attempt, &parameters, on_attempt, scan);
    }
}

void log_scans_count_lines(struct http_request *request)
{
    look_up(request, mem_alloc(sizeof(struct scan)));
}

void log_scans_search(struct http_request *request)
{
    const char *text = http_query(request, "q"), *sign = http_query(request, "for");
    const char *const *words = text_equal(sign, "failure") ? FAILURE_WORDS
                               : text_equal(sign, "error") ? ERROR_WORDS
                                                           : NULL;
    struct query_parameters page = {0};
    if (!parameter_page(request, &page))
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
    scan->typed[0] = text;
    scan->search =
        (struct log_search){words ? words : scan->typed, words != NULL, (size_t)page.limit};
    look_up(request, scan);
}
