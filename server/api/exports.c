/*
 * Exports a run as JUnit XML or Markdown. Database readers write the export to a temporary file,
 * one piece per read, and the reply is sent from that file. A large run or a slow client therefore
 * never blocks the loop, fills memory or keeps a transaction open.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "common/os/file.h"
#include "common/util/text.h"
#include "server/analysis/junit_export.h"
#include "server/analysis/summary.h"
#include "server/api/routes.h"

struct export_task {
    struct http_request *request;
    int64_t run_id;
    bool is_junit;
    struct junit_export junit;
    int fd; /* the request's body file, which is deleted when the request ends */
    int64_t length;
    struct error error;
};

static json_t *write_piece(struct db *db, const struct query_parameters *parameters)
{
    struct export_task *task = parameters->context;
    struct buffer piece = {0};
    bool found = task->is_junit ? junit_export_next(db, &task->junit, task->run_id, &piece)
                                : summary_write(db, task->run_id, &piece);
    if (!file_write_at(task->fd, buffer_text(&piece), piece.length, task->length)) {
        error_errno(&task->error, "the server cannot write the export");
        error_remedy(&task->error, "check its data directory's disk");
    }
    task->length += (int64_t)piece.length;
    buffer_free(&piece);
    return found ? json_true() : NULL;
}

static int64_t read_block(void *context, int64_t position, char *bytes, size_t capacity)
{
    const struct export_task *task = context;
    return file_read_at(task->fd, bytes, capacity, position) ? (int64_t)capacity : -1;
}

static store_read_done on_piece;

static void request_next_piece(struct export_task *task)
{
    store_read_as(service_of(task->request)->store, READ_ANALYSIS, write_piece,
                  &(struct query_parameters){.context = task}, on_piece, task);
}

static void on_piece(json_t *found, const struct error *error, void *context)
{
    struct export_task *task = context;
    if (task->error.code)
        error = &task->error;
    bool failed = api_read_failed(task->request, error ? NULL : found, error, "run");
    if (!failed && task->is_junit && !task->junit.done) {
        request_next_piece(task);
        return;
    }
    junit_export_free(&task->junit);
    if (failed) {
        free(task);
        return;
    }
    http_add_header(task->request, "Content-Disposition",
                    "attachment; filename=\"run-%" PRId64 ".%s\"", task->run_id,
                    task->is_junit ? "xml" : "md");
    http_reply_stream(
        task->request, 200,
        &(struct http_stream){task->is_junit ? "application/xml" : "text/markdown; charset=utf-8",
                              task->length, read_block, free, task});
}

void exports_show(struct http_request *request)
{
    const char *format = http_query(request, "format");
    struct export_task task = {request, .is_junit = !format || text_equal(format, "junit")};
    if (!params_id(request, &task.run_id))
        return;
    if (!task.is_junit && !text_equal(format, "markdown")) {
        http_reply_error(request, 400, "format cannot be '%.100s'; give junit or markdown", format);
    } else if (!http_body_to_disk(request, &task.error)) {
        http_reply_from_error(request, &task.error);
    } else {
        struct export_task *kept = mem_alloc(sizeof(*kept));
        task.fd = request->body_fd;
        *kept = task;
        request_next_piece(kept);
    }
}
