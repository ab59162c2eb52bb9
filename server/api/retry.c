/* Runs again the jobs of a finished run that did not pass. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "server/api/audit.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"
#include "server/api/secrets.h"
#include "server/files/blobs.h"

/* So a request that is sent twice makes one run. */
static const struct run *find_open_retry(const struct farm *farm, int64_t id)
{
    struct map_cursor cursor = {0};
    for (const struct run *run; (run = map_next(&farm->runs, &cursor));) {
        if (run->retry_of == id)
            return run;
    }
    return NULL;
}

static bool check_bundles(const struct server *server, const json_t *old, struct error *error)
{
    const json_t *jobs = json_object_get(old, "jobs");
    const char *source = json_get_text(json_object_get(old, "spec"), "source");
    bool kept = !source || blob_touch(server->blob_folder, source);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const char *artifacts = json_get_text(json_array_get(jobs, i), "artifacts");
        kept &= !artifacts || blob_touch(server->blob_folder, artifacts);
    }
    return kept || error_set(error, ERROR_INVALID,
                             "retention has removed the files of run %" PRId64
                             "; submit it again with 'ci-farm run'",
                             json_get_int(old, "id"));
}

static const struct run *retry(struct http_request *request, const json_t *old, struct error *error)
{
    struct server *server = request->context;
    int64_t id = json_get_int(old, "id");
    const struct run *run = find_open_retry(server->farm, id);
    if (run)
        return run;
    if (!text_equal(json_get_text(old, "state"), WORK_STATE_NAMES[WORK_DONE])) {
        error_set(error, ERROR_INVALID, "run %" PRId64 " is not done; wait for it, or cancel it",
                  id);
        return NULL;
    }
    if (!quota_check_queue(&server->quota, server->farm, error))
        return NULL;
    struct run_spec spec;
    json_t *body = json_object_get(old, "spec");
    if (run_spec_from_json(&spec, body, error) && check_bundles(server, old, error) &&
        secrets_check(server, &spec, error) &&
        space_check(&server->space, SPACE_NEW_WORK, 0, error))
        run =
            farm_retry(server->farm, &spec, id, json_object_get(old, "jobs"), server_now(), error);
    run_spec_free(&spec);
    if (run) {
        char *text = json_to_text(body);
        store_save_submission(server->store, run->id, text, NULL);
        free(text);
        audit_record(request, run->spec.project, "made run %" PRId64, run->id);
    }
    return run;
}

static void on_old_run(json_t *old, const struct error *failure, void *context)
{
    struct http_request *request = context;
    if (read_failed(request, old, failure, "run"))
        return;
    struct error error;
    const struct run *run = retry(request, old, &error);
    int64_t id = run ? run->id : 0;
    json_decref(old);
    server_settle(request->context);
    if (id)
        runs_reply(request, 201, id);
    else
        http_reply_failure(request, &error);
}

void runs_retry(struct http_request *request)
{
    const struct server *server = request->context;
    struct query_parameters parameters = {0};
    if (parameter_id(request, &parameters.id))
        store_read_as(server->store, READ_AFTER_COMMIT, query_run_as_stored, &parameters,
                      on_old_run, request);
}
