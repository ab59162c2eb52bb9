/* An attempt's artifacts and raw reports: the list of files, the bundle, or one file from it. */
#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/text.h"
#include "server/api/routes.h"
#include "server/http/download.h"
#include "server/storage/blobs.h"

/*
 * Looking into a bundle can take seconds, and logs are written on the same few threads. So requests
 * take turns: the first of api->bundle_reads is at work.
 */
#define READINGS_LIMIT 256

struct reading {
    struct http_request *request;
    struct digest digest;
    const char *path; /* of the file that is wanted; NULL for the list */
    struct query_parameters page;
    json_t *list;
    int fd;
    struct error error;
};

/* The key in the store, which is also the word in the route. */
static const char *kind_of(const struct http_request *request)
{
    return strstr(request->route->pattern, "/reports") ? "reports" : "artifacts";
}

static void read_bundle(void *task)
{
    struct reading *reading = task;
    const char *folder = service_of(reading->request)->blob_dir;
    const char *digest = reading->digest.hex;
    if (reading->path) {
        reading->fd = blob_open_file(folder, digest, reading->path, &reading->error);
        return;
    }
    reading->list =
        blob_list_files(folder, digest, reading->page.cursor, reading->page.limit, &reading->error);
    if (reading->list) {
        json_set_text(reading->list, "digest", digest);
        json_set_int(reading->list, "size", file_size(blob_path(folder, digest).text));
    }
}

static void on_read(void *task)
{
    struct reading *reading = task;
    struct http_request *request = reading->request;
    struct api *api = api_of(request);
    if (reading->list)
        http_reply_json(request, 200, reading->list);
    else if (reading->fd >= 0)
        download_send(request, reading->fd, path_basename(reading->path));
    else if (reading->error.code == ERROR_NOT_FOUND)
        http_reply_error(request, 404, "%s", reading->error.message);
    else
        http_reply_failure(request, &reading->error);
    vec_remove(&api->bundle_reads, reading);
    free(reading);
    if (api->bundle_reads.count)
        loop_run_task(api->service->loop, read_bundle, on_read, api->bundle_reads.items[0]);
    else
        vec_free(&api->bundle_reads);
}

static void queue_reading(struct http_request *request, const char *digest, const char *path)
{
    struct api *api = api_of(request);
    struct query_parameters page = {0};
    if (!api_parse_page(request, &page))
        return;
    if (api->bundle_reads.count == READINGS_LIMIT) {
        http_reply_error(request, 429, "too many files are asked for at once; download the bundle");
        return;
    }
    struct reading *reading = mem_alloc(sizeof(*reading));
    *reading = (struct reading){request, .path = path, .page = page, .fd = -1};
    text_copy_truncated(reading->digest.hex, sizeof(reading->digest.hex), digest);
    vec_push(&api->bundle_reads, reading);
    if (api->bundle_reads.count == 1)
        loop_run_task(api->service->loop, read_bundle, on_read, reading);
}

static void answer(struct http_request *request, const json_t *found)
{
    const char *kind = kind_of(request);
    const char *digest = json_get_text(found, kind);
    const char *wanted = path_basename(request->route->pattern);
    const char *path = http_query(request, "path");
    if (!json_get_int(found, "id") && http_query(request, "attempt")) {
        http_reply_error(request, 404, "job %s has no attempt %s; see its history",
                         request->argument, http_query(request, "attempt"));
    } else if (text_equal(wanted, kind)) {
        if (digest)
            queue_reading(request, digest, NULL);
        else
            http_reply_json(request, 200, json_pack("{s:[]}", "files"));
    } else if (!digest) {
        http_reply_error(request, 404, "job %s has no %s; see its state and reason",
                         request->argument, kind);
    } else if (text_equal(wanted, "bundle")) {
        char *name = mem_printf("job-%s-%s.tar.zst", request->argument, kind);
        api_send_bundle(request, digest, name);
        free(name);
    } else if (path) {
        queue_reading(request, digest, path);
    } else {
        http_reply_error(request, 400, "no file is named; add ?path= with one from the list");
    }
}

static void on_attempt(json_t *found, const struct error *error, void *request)
{
    if (!api_read_failed(request, found, error, "job"))
        answer(request, found);
    json_decref(found);
}

void artifacts_show(struct http_request *request)
{
    const struct service *service = service_of(request);
    struct query_parameters parameters = {0};
    if (params_id(request, &parameters.id) &&
        params_int(request, "attempt", 1, INT32_MAX, &parameters.attempt))
        store_read(service->store, query_attempt, &parameters, on_attempt, request);
}
