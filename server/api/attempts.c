/* What agents send for an attempt before its finish: its log and its bundles, piece by piece. */
#include "server/api/attempts.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/os/bundle.h"
#include "common/os/file.h"
#include "common/util/text.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"
#include "server/api/upload_space.h"
#include "server/storage/blobs.h"

struct attempt *attempts_find(const struct http_request *request, int64_t id)
{
    struct attempt *attempt = farm_attempt(((const struct server *)request->context)->farm, id);
    bool is_own = attempt && attempt->device->host->id == request->caller &&
                  text_equal(attempt->token.hex, http_header(request, SYNC_TOKEN_HEADER));
    return is_own ? attempt : NULL;
}

struct attempt *attempts_fenced(struct http_request *request)
{
    int64_t id;
    if (!parameter_id(request, &id))
        return NULL;
    struct attempt *attempt = attempts_find(request, id);
    if (!attempt)
        server_reply_when_saved(request, 410, json_pack("{s:s}", "error", ATTEMPT_IS_OVER));
    return attempt;
}

json_t *attempts_log_length_json(int64_t stored)
{
    return json_pack("{s:I}", "log_length", (json_int_t)stored);
}

static void on_appended(const struct error *error, int64_t stored, void *context)
{
    struct http_request *request = context;
    struct server *server = request->context;
    if (error) {
        http_reply_failure(request, error);
        return;
    }
    const struct attempt *attempt = attempts_fenced(request);
    if (attempt) {
        http_reply_json(request, 200, attempts_log_length_json(stored));
        waiters_wake(&server->log_waiters, attempt->job_id);
    }
}

void attempts_append_log(struct http_request *request)
{
    struct server *server = request->context;
    int64_t offset = 0;
    const struct attempt *attempt = attempts_fenced(request);
    if (attempt && parameter_int(request, "offset", 0, INT64_MAX / 2, &offset))
        log_queue_append(&server->logs, attempt->id, offset, buffer_text(&request->body),
                         request->body.length, on_appended, request);
}

/* ---- Bundles ---- */

struct delivery {
    struct http_request *request;
    char *name;
    struct blob_piece piece;
    int64_t stored;
    bool ok;
    struct error error;
};

static void reply_to_piece(struct http_request *request, int64_t stored, bool done)
{
    http_reply_json(request, 200,
                    json_pack("{s:I,s:b}", "stored", (json_int_t)stored, "done", done));
}

static void store_piece(void *task)
{
    struct delivery *delivery = task;
    const struct server *server = delivery->request->context;
    delivery->ok =
        blob_add_piece(server->blob_folder, &delivery->piece, &delivery->stored, &delivery->error);
}

static void on_piece_stored(void *task)
{
    struct delivery *delivery = task;
    if (delivery->ok)
        reply_to_piece(delivery->request, delivery->stored,
                       delivery->stored >= delivery->piece.size);
    else
        http_reply_failure(delivery->request, &delivery->error);
    free(delivery->name);
    free(delivery);
}

static bool read_piece(struct http_request *request, struct blob_piece *piece)
{
    *piece = (struct blob_piece){.digest = http_query(request, "digest"),
                                 .bytes = buffer_text(&request->body),
                                 .length = request->body.length};
    if (!parameter_int(request, "size", 1, BUNDLE_SIZE_LIMIT, &piece->size) ||
        !parameter_int(request, "offset", 0, BUNDLE_SIZE_LIMIT, &piece->offset))
        return false;
    if (digest_is_valid(piece->digest) && piece->size &&
        piece->offset + (int64_t)piece->length <= piece->size)
        return true;
    http_reply_error(request, 400,
                     "this is no piece of a bundle; give its digest, size and offset");
    return false;
}

void attempts_add_to_bundle(struct http_request *request)
{
    struct server *server = request->context;
    struct blob_piece piece;
    struct error error;
    struct attempt *attempt = attempts_fenced(request);
    if (!attempt || !read_piece(request, &piece))
        return;
    if (!attempt->job) { /* it was cancelled, so nobody would look */
        reply_to_piece(request, 0, true);
        return;
    }
    if (!space_check(&server->space, SPACE_OPEN_WORK, piece.size - piece.offset, &error) &&
        !file_exists(blob_path(server->blob_folder, piece.digest).text)) {
        upload_space_refuse(request, attempt, &error);
        return;
    }
    struct delivery *delivery = mem_alloc(sizeof(*delivery));
    char *name = mem_printf("%" PRId64 "-%s", attempt->id, path_last(request->route->pattern));
    piece.name = name;
    *delivery = (struct delivery){request, name, piece};
    loop_run_task(server->loop, store_piece, on_piece_stored, delivery);
}
