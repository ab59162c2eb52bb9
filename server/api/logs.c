/* A job's log: whole, by Range, or followed with ?offset= and ?wait=. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/downloads.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"
#include "server/storage/log_files.h"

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

/* Takes the reader over. */
static void send_log(struct http_request *request, struct log_reader *reader, int64_t offset)
{
    int64_t length = reader->length;
    int64_t start = offset < length ? offset : length;
    int64_t end = length;
    unsigned status = downloads_choose_range(request, "the log", length, &start, &end);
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

/* Whether memory still agrees with the read, so that the next change is certain to wake us. */
static bool is_unchanged(const struct farm *farm, int64_t job_id, const json_t *found)
{
    int64_t attempt_id = json_get_int(found, "id");
    const struct job *job = farm_job(farm, job_id);
    if (attempt_id)
        return farm_attempt(farm, attempt_id) != NULL;
    return job && job->state != WORK_DONE && job->attempts == json_get_int(found, "attempts");
}

static void show_without_waiting(struct http_request *request);

static void answer(struct http_request *request, const json_t *found, bool may_wait)
{
    struct server *server = request->context;
    int64_t job_id, wait, offset = 0;
    if (!parameter_id(request, &job_id) || !parameter_wait(request, &wait) ||
        !parameter_int(request, "offset", 0, INT64_MAX, &offset))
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
    if (attempt_id && !log_reader_open(&reader, server->logs.folder, attempt_id, &error)) {
        http_reply_failure(request, &error);
    } else if (reader.fd < 0 && json_get_int(found, "log_length")) {
        http_reply_error(request, 410, "retention has removed this log of job %" PRId64, job_id);
    } else if (may_wait && wait && reader.length <= offset &&
               is_unchanged(server->farm, job_id, found)) {
        log_reader_close(&reader);
        waiters_add(&server->log_waiters, job_id, request, wait, show_without_waiting, NULL);
    } else if (may_wait && wait && reader.length <= offset && !complete &&
               store_is_stalled(server->store)) { /* or the client would ask again at once */
        log_reader_close(&reader);
        waiters_add(&server->log_waiters, job_id, request, wait < SECOND ? wait : SECOND,
                    show_without_waiting, NULL);
    } else {
        http_add_header(request, "CI-Farm-Attempt", "%" PRId64, json_get_int(found, "number"));
        http_add_header(request, "CI-Farm-Log-Complete", complete ? "true" : "false");
        send_log(request, &reader, offset);
    }
}

static void on_first_look(json_t *found, const struct error *error, void *request)
{
    if (!read_failed(request, found, error, "job"))
        answer(request, found, true);
    json_decref(found);
}

static void on_last_look(json_t *found, const struct error *error, void *request)
{
    if (!read_failed(request, found, error, "job"))
        answer(request, found, false);
    json_decref(found);
}

/*
 * What query_attempt would find, if the request is for an attempt that its agent has been given; or
 * NULL. It spares live logs from waiting for commits.
 */
static json_t *find_running(const struct farm *farm, const struct query_parameters *parameters)
{
    const struct job *job = farm_job(farm, parameters->id);
    const struct attempt *attempt = job ? job->attempt : NULL;
    if (!attempt || !(attempt->sent || attempt->held) ||
        (parameters->attempt && parameters->attempt != attempt->number))
        return NULL;
    return json_pack("{s:I,s:I}", "id", (json_int_t)attempt->id, "number",
                     (json_int_t)attempt->number);
}

static void look(struct http_request *request, store_answer *then)
{
    const struct server *server = request->context;
    struct query_parameters parameters = {0};
    if (!parameter_id(request, &parameters.id) ||
        !parameter_int(request, "attempt", 1, INT32_MAX, &parameters.attempt))
        return;
    json_t *running = find_running(server->farm, &parameters);
    if (running)
        then(running, NULL, request);
    else
        store_read_as(server->store, READ_LOOKUP, query_attempt, &parameters, then, request);
}

static void show_without_waiting(struct http_request *request)
{
    look(request, on_last_look);
}

void logs_show(struct http_request *request)
{
    look(request, on_first_look);
}
