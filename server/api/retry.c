/* Creates a run that repeats the jobs of a finished run that did not pass, or one given job. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "server/api/routes.h"
#include "server/auth/audit.h"
#include "server/db/queries/overviews.h"
#include "server/db/stored_run.h"
#include "server/scheduler/runs/git_commits.h"
#include "server/storage/blobs.h"

/* Finds an unfinished retry of the same work, so that a repeated request makes only one run. */
static const struct run *find_open_retry(const struct scheduler *scheduler, const json_t *original)
{
    const char *origin = json_get_text(json_object_get(original, "spec"), "origin");
    struct map_cursor cursor = {0};
    for (const struct run *run; (run = map_next(&scheduler->runs, &cursor));) {
        if (run->retry_of == json_get_int(original, "id") && text_equal(run->spec.origin, origin))
            return run;
    }
    return NULL;
}

static bool bundle_exists(const struct service *service, const char *digest)
{
    return !digest || blob_touch(service->blob_dir, digest);
}

static bool check_run_bundles(const struct service *service, const struct run_spec *spec,
                              const json_t *original, struct error *error)
{
    const json_t *jobs = json_object_get(original, "jobs");
    bool kept = bundle_exists(service, spec->source);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        kept &= bundle_exists(service, json_get_text(json_array_get(jobs, i), "artifacts"));
    return kept || error_set(error, ERROR_INVALID,
                             "retention has removed the files of run %" PRId64
                             "; submit it again with 'ci-farm run'",
                             json_get_int(original, "id"));
}

static bool check_job_bundles(const struct service *service, const struct run_spec *spec,
                              const json_t *job, struct error *error)
{
    const struct suite_spec *suite = run_spec_suite(spec, json_get_text(job, "suite"));
    const char *lost =
        git_commits_source(spec, suite) || bundle_exists(service, spec->source) ? NULL : "source";
    struct strings inputs = {0};
    if (json_get_text(job, "inputs"))
        strings_split(&inputs, json_get_text(job, "inputs"), ' ');
    for (size_t i = 0; !lost && i < inputs.count; i++)
        lost = bundle_exists(service, inputs.items[i]) ? NULL : "input artifacts";
    strings_free(&inputs);
    return !lost || error_set(error, ERROR_INVALID,
                              "retention has removed the %s of job %" PRId64
                              "; submit its suite again with 'ci-farm run'",
                              lost, json_get_int(job, "id"));
}

static const struct run *create_retry(struct http_request *request, const json_t *original,
                                      struct error *error)
{
    struct service *service = service_of(request);
    const json_t *job = json_object_get(original, "job");
    json_t *body = json_object_get(original, "spec");
    /* A separate origin stops one job's result from setting the status of the whole commit. */
    if (job)
        json_object_set_new(body, "origin",
                            json_sprintf(ORIGIN_JOB_RETRY "%" PRId64, json_get_int(job, "id")));
    const struct run *run = find_open_retry(service->scheduler, original);
    if (run)
        return run;
    if (!job && !text_equal(json_get_text(original, "state"), WORK_STATE_NAMES[WORK_DONE])) {
        error_set(error, ERROR_INVALID, "run %" PRId64 " is not done; wait for it, or cancel it",
                  json_get_int(original, "id"));
        return NULL;
    }
    if (!quota_check_queue(&service->quota, service->scheduler, error))
        return NULL;
    struct run_spec spec;
    struct stored_run stored = stored_run_from_json(original);
    if (run_spec_from_json(&spec, body, error) &&
        (job ? check_job_bundles(service, &spec, job, error)
             : check_run_bundles(service, &spec, original, error)) &&
        service_check_secrets(service, &spec, error) &&
        space_guard_check(&service->space, SPACE_NEW_WORK, 0, error))
        run = retries_submit(service->scheduler, &spec, &stored, service_now(), error);
    stored_run_free(&stored);
    run_spec_free(&spec);
    if (run) {
        char *text = json_to_text(body);
        store_save_submission(service->store, run->id, text, NULL);
        free(text);
        audit_record(service->store, request, run->spec.project, "made run %" PRId64, run->id);
    }
    return run;
}

/* Takes ownership of old. */
static void retry_and_reply(struct http_request *request, json_t *original)
{
    struct error error;
    const struct run *run = create_retry(request, original, &error);
    int64_t id = run ? run->id : 0;
    json_decref(original);
    service_apply_effects(service_of(request));
    if (id)
        runs_reply(request, 201, id);
    else
        http_reply_from_error(request, &error);
}

static void on_job_with_run_id(json_t *job, const struct error *failure, void *context)
{
    struct http_request *request = context;
    if (!api_read_failed(request, job, failure, "run"))
        http_reply_error(request, 404,
                         "%s is a job, not a run; repeat it with 'ci-farm retry --job %s'",
                         request->path_param, request->path_param);
    json_decref(job);
}

static void read_by_id(struct http_request *request, store_query *query, store_read_done *done)
{
    const struct service *service = service_of(request);
    struct query_parameters parameters = {0};
    if (params_id(request, &parameters.id))
        store_read_as(service->store, READ_AFTER_COMMIT, query, &parameters, done, request);
}

static void on_old_run(json_t *original, const struct error *failure, void *request)
{
    if (!original && !failure)
        read_by_id(request, query_job, on_job_with_run_id);
    else if (!api_read_failed(request, original, failure, "run"))
        retry_and_reply(request, original);
}

static void on_old_job(json_t *original, const struct error *failure, void *request)
{
    if (!api_read_failed(request, original, failure, "job"))
        retry_and_reply(request, original);
}

void retry_run(struct http_request *request)
{
    read_by_id(request, query_run_as_stored, on_old_run);
}

void retry_job(struct http_request *request)
{
    read_by_id(request, query_job_as_stored, on_old_job);
}
