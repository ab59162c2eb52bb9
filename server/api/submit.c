/* Submitting a run, at most once for each Idempotency-Key. */
#include "server/api/submit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"
#include "server/api/secrets.h"
#include "server/auth/access.h"
#include "server/auth/audit.h"
#include "server/storage/blobs.h"

#define KEY_HEADER "Idempotency-Key"
#define KEY_LIMIT 255

static bool check_source(const struct server *server, const struct run_spec *spec,
                         struct error *error)
{
    return !spec->source || blob_touch(server->blob_folder, spec->source) ||
           error_set(error, ERROR_INVALID,
                     "the server has no source %s; PUT it to /api/v1/sources/ first", spec->source);
}

static void reply_created(struct http_request *request, int64_t id)
{
    http_add_header(request, "Location", "runs/%" PRId64, id);
    runs_reply(request, 201, id);
}

int64_t submit_run(struct server *server, const struct document *document, const char *key,
                   struct error *error)
{
    struct run_spec spec;
    const struct run *run = NULL;
    if (run_spec_read(&spec, document, error) && check_source(server, &spec, error) &&
        secrets_check(server, &spec, error) &&
        space_check(&server->space, SPACE_NEW_WORK, 0, error))
        run = farm_submit(server->farm, &spec, server_now(), error);
    run_spec_free(&spec);
    if (!run)
        return 0;
    char *text = json_to_text(document->root);
    store_save_submission(server->store, run->id, text, key);
    free(text);
    return run->id;
}

static void create_run(struct http_request *request, json_t *body, const char *key)
{
    struct server *server = request->context;
    struct error error;
    int64_t id = quota_check_queue(&server->quota, server->farm, &error)
                     ? submit_run(server, &(struct document){.root = body}, key, &error)
                     : 0;
    if (id)
        audit_record(request, farm_run(server->farm, id)->spec.project, "made run %" PRId64, id);
    server_settle(server);
    if (id)
        reply_created(request, id);
    else
        http_reply_failure(request, &error);
}

/* earlier is the submission that already has the key, or NULL. */
static void submit(struct http_request *request, const json_t *earlier)
{
    json_t *body = parameter_body(request);
    if (!body)
        return;
    int64_t earlier_id = json_get_int(earlier, "run");
    if (!earlier)
        create_run(request, body, request->pass->idempotency_key);
    else if (json_equal(body, json_object_get(earlier, "spec")))
        reply_created(request, earlier_id);
    else
        http_reply_error(request, 422,
                         "this " KEY_HEADER " made run %" PRId64
                         " from another body; use a new key for a new run",
                         earlier_id);
    json_decref(body);
}

static void look_up_key(struct http_request *request);

/* Requests that share a key go one at a time, so each one's read sees what the last one wrote. */
static void on_key_looked_up(json_t *earlier, const struct error *error, void *context)
{
    struct http_request *request = context;
    struct server *server = request->context;
    const char *key = request->pass->idempotency_key;
    struct vec *others = map_remove(&server->submissions, key);
    if (error)
        http_reply_failure(request, error);
    else
        submit(request, earlier);
    json_decref(earlier);

    for (size_t i = 0; i < others->count; i++)
        look_up_key(others->items[i]);
    vec_free(others);
    free(others);
}

static void look_up_key(struct http_request *request)
{
    struct server *server = request->context;
    const char *key = request->pass->idempotency_key;
    struct vec *others = map_get(&server->submissions, key);
    if (others) {
        vec_push(others, request);
        return;
    }
    map_put(&server->submissions, key, mem_alloc(sizeof(*others)));
    store_read_back(server->store, query_submission, &(struct query_parameters){.key = key},
                    on_key_looked_up, request);
}

void runs_submit(struct http_request *request)
{
    const char *key = http_header(request, KEY_HEADER);
    /* A project's tokens have keys of their own: no header, and no name, holds a line break. */
    struct pass *pass = request->pass;
    pass->idempotency_key =
        key && pass->project ? mem_printf("%s\n%s", pass->project, key) : mem_strdup(key);
    if (http_query(request, "dry_run") && !text_equal(http_query(request, "dry_run"), "0"))
        runs_try_dry(request);
    else if (!key)
        submit(request, NULL);
    else if (!*key || strlen(key) > KEY_LIMIT)
        http_reply_error(request, 400, "give an " KEY_HEADER " of 1 to %d bytes, or none",
                         KEY_LIMIT);
    else
        look_up_key(request);
}
