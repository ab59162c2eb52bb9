/* Serves an attempt's artifacts and raw reports: the list of files, the bundle, or one file. */
#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/text.h"
#include "server/api/routes.h"
#include "server/http/download.h"
#include "server/storage/blobs.h"

/*
 * Reading a bundle can take seconds, on the same small thread pool that writes logs. Requests
 * therefore wait in api->bundle_reads and run one at a time.
 */
#define READ_QUEUE_LIMIT 256

struct bundle_read {
    struct http_request *request;
    struct digest digest;
    const char *path; /* the file to extract, or NULL to list the files */
    struct query_parameters page;
    json_t *list;
    int fd;
    struct error error;
};

/* Returns "reports" or "artifacts": a segment of the route, and a field of the query's result. */
static const char *kind_of(const struct http_request *request)
{
    return strstr(request->route->pattern, "/reports") ? "reports" : "artifacts";
}

static void read_bundle(void *context)
{
    struct bundle_read *task = context;
    const char *dir = service_of(task->request)->blob_dir;
    const char *digest = task->digest.hex;
    if (task->path) {
        task->fd = blob_open_file(dir, digest, task->path, &task->error);
        return;
    }
    task->list = blob_list_files(dir, digest, task->page.cursor, task->page.limit, &task->error);
    if (task->list) {
        json_set_text(task->list, "digest", digest);
        json_set_int(task->list, "size", file_size(blob_path(dir, digest).text));
    }
}

static void on_read(void *context)
{
    struct bundle_read *task = context;
    struct http_request *request = task->request;
    struct api *api = api_of(request);
    if (task->list)
        http_reply_json(request, 200, task->list);
    else if (task->fd >= 0)
        download_send(request, task->fd, path_basename(task->path));
    else if (task->error.code == ERROR_NOT_FOUND)
        http_reply_error(request, 404, "%s", task->error.message);
    else
        http_reply_from_error(request, &task->error);
    vec_remove(&api->bundle_reads, task);
    free(task);
    if (api->bundle_reads.count)
        loop_run_task(api->service->loop, read_bundle, on_read, api->bundle_reads.items[0]);
    else
        vec_free(&api->bundle_reads);
}

static void queue_read(struct http_request *request, const char *digest, const char *path)
{
    struct api *api = api_of(request);
    struct query_parameters page = {0};
    if (!api_parse_page(request, &page))
        return;
    if (api->bundle_reads.count == READ_QUEUE_LIMIT) {
        http_reply_error(request, 429, "too many files are asked for at once; download the bundle");
        return;
    }
    struct bundle_read *task = mem_alloc(sizeof(*task));
    *task = (struct bundle_read){request, .path = path, .page = page, .fd = -1};
    text_copy_truncated(task->digest.hex, sizeof(task->digest.hex), digest);
    vec_push(&api->bundle_reads, task);
    if (api->bundle_reads.count == 1)
        loop_run_task(api->service->loop, read_bundle, on_read, task);
}

static void reply_for_attempt(struct http_request *request, const json_t *attempt)
{
    const char *kind = kind_of(request);
    const char *digest = json_get_text(attempt, kind);
    const char *last_segment = path_basename(request->route->pattern);
    const char *path = http_query(request, "path");
    if (!json_get_int(attempt, "id") && http_query(request, "attempt")) {
        http_reply_error(request, 404, "job %s has no attempt %s; see its history",
                         request->path_param, http_query(request, "attempt"));
    } else if (text_equal(last_segment, kind)) {
        if (digest)
            queue_read(request, digest, NULL);
        else
            http_reply_json(request, 200, json_pack("{s:[]}", "files"));
    } else if (!digest) {
        http_reply_error(request, 404, "job %s has no %s; see its state and reason",
                         request->path_param, kind);
    } else if (text_equal(last_segment, "bundle")) {
        char *name = mem_printf("job-%s-%s.tar.zst", request->path_param, kind);
        api_send_bundle(request, digest, name);
        free(name);
    } else if (path) {
        queue_read(request, digest, path);
    } else {
        http_reply_error(request, 400, "no file is named; add ?path= with one from the list");
    }
}

static void on_attempt(json_t *attempt, const struct error *error, void *request)
{
    if (!api_read_failed(request, attempt, error, "job"))
        reply_for_attempt(request, attempt);
    json_decref(attempt);
}

void artifacts_show(struct http_request *request)
{
    struct query_parameters parameters = {0};
    if (api_parse_attempt(request, &parameters))
        store_read(service_of(request)->store, query_attempt, &parameters, on_attempt, request);
}
