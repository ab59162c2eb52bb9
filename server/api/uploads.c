/* Receives an attempt's log and bundles from its agent, in chunks, before the attempt finishes. */
#include "server/api/uploads.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/os/bundle.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/routes.h"
#include "server/storage/blobs.h"

/* The agent deletes its spool on this 410 reply, so the attempt's end must already be on disk. */
#define ATTEMPT_IS_OVER "this attempt is over; drop it"

/* Returns the open attempt with the id, if the request comes from its host and has its token. */
static struct attempt *find_attempt(const struct http_request *request, int64_t id)
{
    struct attempt *attempt = scheduler_attempt(scheduler_of(request), id);
    bool is_own = attempt && attempt->device->host->id == request->identity->host_id &&
                  text_equal(attempt->token.hex, http_header(request, SYNC_TOKEN_HEADER));
    return is_own ? attempt : NULL;
}

struct attempt *uploads_require_attempt(struct http_request *request)
{
    int64_t id;
    if (!params_id(request, &id))
        return NULL;
    struct attempt *attempt = find_attempt(request, id);
    if (!attempt)
        api_reply_when_saved(request, 410, json_pack("{s:s}", "error", ATTEMPT_IS_OVER));
    return attempt;
}

/* ---- Lack of disk space ---- */

/* If the disk has no space for an upload of this size, it counts as full for everyone. */
#define ORDINARY_UPLOAD (4 * MIB)

static bool has_waited_too_long(const struct api *api, int64_t attempt_id)
{
    struct service *service = api->service;
    struct error full;
    if (!space_guard_check(&service->space, SPACE_OPEN_WORK, ORDINARY_UPLOAD, &full)) {
        free(map_remove_id(&service->upload_refused_at, attempt_id));
        return false;
    }
    int64_t *since = map_get_id(&service->upload_refused_at, attempt_id);
    if (!since) {
        since = mem_alloc(sizeof(*since));
        *since = clock_monotonic();
        map_put_id(&service->upload_refused_at, attempt_id, since);
    }
    return clock_monotonic() - *since >= api->max_space_wait;
}

static void end_attempt(struct service *service, struct attempt *attempt, const struct error *error)
{
    struct outcome outcome = {0};
    char *reason = mem_printf("the job's results or artifacts are too large: %s", error->message);
    outcome_set(&outcome, ENDING_INFRA_ERROR, reason);
    outcome.remote_fault = true;
    free(reason);
    log_queue_finalize(&service->logs, attempt->id, NULL, NULL, NULL);
    scheduler_finish(service->scheduler, attempt, &outcome, &(struct results){0}, service_now());
    service_apply_effects(service);
}

void uploads_refuse_no_space(struct http_request *request, struct attempt *attempt,
                             const struct error *error)
{
    if (has_waited_too_long(api_of(request), attempt->id))
        end_attempt(service_of(request), attempt, error);
    http_reply_from_error(request, error);
}

void uploads_check_body_space(struct http_request *request, int64_t length)
{
    struct service *service = service_of(request);
    struct error error;
    int64_t id;
    bool is_agent = request->route->roles_and_scope == ROLE_AGENT;
    if (space_guard_check(&service->space, is_agent ? SPACE_OPEN_WORK : SPACE_NEW_WORK, length,
                          &error))
        return;
    /* A reply before the body cannot wait for a commit, so 410 is sent only if none is pending. */
    bool names_attempt = is_agent && text_to_int(request->path_param, &id);
    struct attempt *attempt = names_attempt ? find_attempt(request, id) : NULL;
    if (attempt)
        uploads_refuse_no_space(request, attempt, &error);
    else if (names_attempt && store_is_saved(service->store))
        http_reply_error(request, 410, ATTEMPT_IS_OVER);
    else
        http_reply_from_error(request, &error);
}

/* ---- Logs ---- */

json_t *uploads_log_length_json(int64_t stored)
{
    return json_pack("{s:I}", "log_length", (json_int_t)stored);
}

static void on_appended(const struct error *error, int64_t stored, void *context)
{
    struct http_request *request = context;
    if (error) {
        http_reply_from_error(request, error);
        return;
    }
    const struct attempt *attempt = uploads_require_attempt(request);
    if (attempt) {
        http_reply_json(request, 200, uploads_log_length_json(stored));
        waiters_wake(&service_of(request)->log_waiters, attempt->job_id);
    }
}

void uploads_append_log(struct http_request *request)
{
    struct service *service = service_of(request);
    int64_t offset = 0;
    const struct attempt *attempt = uploads_require_attempt(request);
    if (attempt && params_int(request, "offset", 0, INT64_MAX / 2, &offset))
        log_queue_append(&service->logs, attempt->id, offset, buffer_text(&request->body),
                         request->body.length, on_appended, request);
}

/* ---- Bundles ---- */

struct chunk_write {
    struct http_request *request;
    char *name;
    struct blob_chunk chunk;
    int64_t stored;
    bool ok;
    struct error error;
};

static void reply_to_chunk(struct http_request *request, int64_t stored, bool done)
{
    http_reply_json(request, 200,
                    json_pack("{s:I,s:b}", "stored", (json_int_t)stored, "done", done));
}

static void store_chunk(void *context)
{
    struct chunk_write *task = context;
    const struct service *service = service_of(task->request);
    task->ok = blob_add_chunk(service->blob_dir, &task->chunk, &task->stored, &task->error);
}

static void on_chunk_stored(void *context)
{
    struct chunk_write *task = context;
    if (task->ok)
        reply_to_chunk(task->request, task->stored, task->stored >= task->chunk.size);
    else
        http_reply_from_error(task->request, &task->error);
    free(task->name);
    free(task);
}

static bool parse_chunk(struct http_request *request, struct blob_chunk *chunk)
{
    *chunk = (struct blob_chunk){.digest = http_query(request, "digest"),
                                 .bytes = buffer_text(&request->body),
                                 .length = request->body.length};
    if (!params_int(request, "size", 1, BUNDLE_SIZE_LIMIT, &chunk->size) ||
        !params_int(request, "offset", 0, BUNDLE_SIZE_LIMIT, &chunk->offset))
        return false;
    if (digest_is_valid(chunk->digest) && chunk->size &&
        chunk->offset + (int64_t)chunk->length <= chunk->size)
        return true;
    http_reply_error(request, 400,
                     "this is not a valid chunk of a bundle; give its digest, size and offset");
    return false;
}

void uploads_append_bundle(struct http_request *request)
{
    struct service *service = service_of(request);
    struct blob_chunk chunk;
    struct error error;
    struct attempt *attempt = uploads_require_attempt(request);
    if (!attempt || !parse_chunk(request, &chunk))
        return;
    if (!attempt->job) { /* the job was cancelled, so discard the bundle */
        reply_to_chunk(request, 0, true);
        return;
    }
    if (!space_guard_check(&service->space, SPACE_OPEN_WORK, chunk.size - chunk.offset, &error) &&
        !file_exists(blob_path(service->blob_dir, chunk.digest).text)) {
        uploads_refuse_no_space(request, attempt, &error);
        return;
    }
    struct chunk_write *task = mem_alloc(sizeof(*task));
    char *name = mem_printf("%" PRId64 "-%s", attempt->id, path_basename(request->route->pattern));
    chunk.name = name;
    *task = (struct chunk_write){request, name, chunk};
    loop_run_task(service->loop, store_chunk, on_chunk_stored, task);
}
