#include "server/api/api.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/download.h"
#include "server/storage/blobs.h"

#define RESULT_THREADS 2
#define PAGE_DEFAULT 50
#define PAGE_LIMIT 10000

void api_open(struct api *api)
{
    api->result_workers = workers_start_pool(api->service->loop, RESULT_THREADS, true);
}

bool api_is_busy(const struct api *api)
{
    return workers_pending(api->result_workers);
}

void api_close(struct api *api)
{
    workers_stop(api->result_workers);
    map_free(&api->large_finishes, NULL);
    map_free(&api->pending_keys, NULL);
}

struct query_parameters api_run_filters(const struct http_request *request)
{
    return (struct query_parameters){.project = http_query(request, "project"),
                                     .suite = http_query(request, "suite"),
                                     .branch = http_query(request, "branch")};
}

bool api_parse_attempt(struct http_request *request, struct query_parameters *parameters)
{
    return params_id(request, &parameters->id) &&
           params_int(request, "attempt", 1, INT32_MAX, &parameters->attempt);
}

bool api_parse_page(struct http_request *request, struct query_parameters *parameters)
{
    parameters->limit = PAGE_DEFAULT;
    return params_int(request, "cursor", 0, INT64_MAX, &parameters->cursor) &&
           params_int(request, "limit", 1, PAGE_LIMIT, &parameters->limit);
}

bool api_read_failed(struct http_request *request, const json_t *result, const struct error *error,
                     const char *subject)
{
    if (error)
        http_reply_from_error(request, error);
    else if (!result)
        http_reply_error(request, 404, "there is no %s %s; check the id", subject,
                         request->path_param);
    return !result;
}

struct pending_query {
    struct http_request *request;
    const char *subject;
};

static void on_query_done(json_t *result, const struct error *error, void *context)
{
    struct pending_query *pending = context;
    if (!api_read_failed(pending->request, result, error, pending->subject))
        http_reply_json(pending->request, 200, result);
    free(pending);
}

void api_reply_with_query(struct http_request *request, store_query *query,
                          const struct query_parameters *parameters, const char *subject)
{
    struct pending_query *pending = mem_alloc(sizeof(*pending));
    *pending = (struct pending_query){request, subject};
    store_read(service_of(request)->store, query, parameters, on_query_done, pending);
}

void api_send_bundle(struct http_request *request, const char *digest, const char *name)
{
    int fd = open(blob_path(service_of(request)->blob_dir, digest).text, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        download_send(request, fd, name);
    else if (errno == ENOENT)
        http_reply_error(request, 404,
                         "the server no longer has that bundle; submit the run again");
    else
        http_reply_error(request, 503, "the server cannot read that bundle (%s); try again",
                         strerror(errno));
}
