/*
 * A run as a file for other tools. Readers write it to disk, a piece for each read, and it is then
 * sent from there: neither its size nor a slow client holds the loop, memory or a transaction.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "common/os/file.h"
#include "common/util/text.h"
#include "server/analysis/junit_export.h"
#include "server/analysis/summary.h"
#include "server/api/routes.h"

struct export_job {
    struct http_request *request;
    int64_t run_id;
    bool is_junit;
    struct junit_export junit;
    int fd; /* the request's, which removes the file when it ends */
    int64_t length;
    struct error error;
};

static json_t *write_piece(struct db *db, const struct query_parameters *parameters)
{
    struct export_job *job = parameters->context;
    struct buffer piece = {0};
    bool found = job->is_junit ? junit_export_next(db, &job->junit, job->run_id, &piece)
                               : summary_write(db, job->run_id, &piece);
    if (!file_write_at(job->fd, buffer_text(&piece), piece.length, job->length)) {
        error_errno(&job->error, "the server cannot write the export");
        error_remedy(&job->error, "check its data folder's disk");
    }
    job->length += (int64_t)piece.length;
    buffer_free(&piece);
    return found ? json_true() : NULL;
}

static int64_t read_block(void *context, int64_t position, char *bytes, size_t capacity)
{
    const struct export_job *job = context;
    return file_read_at(job->fd, bytes, capacity, position) ? (int64_t)capacity : -1;
}

static store_answer on_piece;

static void ask_for_piece(struct export_job *job)
{
    store_read_as(service_of(job->request)->store, READ_ANALYSIS, write_piece,
                  &(struct query_parameters){.context = job}, on_piece, job);
}

static void on_piece(json_t *found, const struct error *error, void *context)
{
    struct export_job *job = context;
    if (job->error.code)
        error = &job->error;
    bool failed = api_read_failed(job->request, error ? NULL : found, error, "run");
    if (!failed && job->is_junit && !job->junit.done) {
        ask_for_piece(job);
        return;
    }
    junit_export_free(&job->junit);
    if (failed) {
        free(job);
        return;
    }
    http_add_header(job->request, "Content-Disposition",
                    "attachment; filename=\"run-%" PRId64 ".%s\"", job->run_id,
                    job->is_junit ? "xml" : "md");
    http_reply_stream(
        job->request, 200,
        &(struct http_stream){job->is_junit ? "application/xml" : "text/markdown; charset=utf-8",
                              job->length, read_block, free, job});
}

void exports_show(struct http_request *request)
{
    const char *format = http_query(request, "format");
    struct export_job job = {request, .is_junit = !format || text_equal(format, "junit")};
    if (!params_id(request, &job.run_id))
        return;
    if (!job.is_junit && !text_equal(format, "markdown")) {
        http_reply_error(request, 400, "format cannot be '%.100s'; give junit or markdown", format);
    } else if (!http_body_to_disk(request, &job.error)) {
        http_reply_failure(request, &job.error);
    } else {
        struct export_job *kept = mem_alloc(sizeof(*kept));
        job.fd = request->body_fd;
        *kept = job;
        ask_for_piece(kept);
    }
}
