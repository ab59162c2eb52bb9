/* Runs: list, show, wait for and cancel. */
#include <inttypes.h>

#include "common/util/text.h"
#include "server/api/live_state.h"
#include "server/api/parameters.h"
#include "server/api/progress.h"
#include "server/api/routes.h"
#include "server/auth/audit.h"

/* Up to this many jobs take less time to read than to hand to a thread. */
#define SMALL_RUN 8

/* A table of results leads with the ids of jobs, so one of those is the likely mistake. */
static void on_job_instead(json_t *job, const struct error *error, void *context)
{
    struct http_request *request = context;
    if (!read_failed(request, job, error, "run"))
        http_reply_error(request, 404, "%s is a job, not a run; give its run's id, %" PRId64,
                         request->argument, json_get_int(job, "run"));
    json_decref(job);
}

void runs_add_live_jobs(const struct http_request *request, const json_t *holder)
{
    const struct server *server = request->context;
    const json_t *jobs = json_object_get(holder, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        live_add_to_job(server->farm, json_array_get(jobs, i));
}

static void send_run(json_t *run, const struct error *error, struct http_request *request,
                     unsigned status)
{
    const struct server *server = request->context;
    struct query_parameters parameters = {0};
    if (!run && !error && text_to_int(request->argument, &parameters.id)) {
        store_read(server->store, query_job, &parameters, on_job_instead, request);
        return;
    }
    if (read_failed(request, run, error, "run"))
        return;
    runs_add_live_jobs(request, run);
    http_reply_json(request, status, run);
}

static void on_run(json_t *run, const struct error *error, void *request)
{
    send_run(run, error, request, 200);
}

static void on_new_run(json_t *run, const struct error *error, void *request)
{
    send_run(run, error, request, 201);
}

void runs_reply(struct http_request *request, unsigned status, int64_t id)
{
    const struct server *server = request->context;
    const struct run *run = farm_run(server->farm, id);
    const struct query_parameters parameters = {.id = id};
    store_answer *answer = status == 201 ? on_new_run : on_run;
    if (run && run->jobs.count <= SMALL_RUN)
        store_read_back(server->store, query_run, &parameters, answer, request);
    else
        store_read_as(server->store, READ_AFTER_COMMIT, query_run, &parameters, answer, request);
}

static void show_now(struct http_request *request)
{
    const struct server *server = request->context;
    struct query_parameters parameters = {.verdict = http_query(request, "status")};
    const char *status = parameters.verdict;
    bool is_paged = status || http_query(request, "limit") || http_query(request, "cursor");
    if (!parameter_id(request, &parameters.id))
        return;
    const struct run *open = farm_run(server->farm, parameters.id);
    if (open && http_query(request, "since"))
        progress_reply(request, open);
    else if (status && !verdict_from_name(status) &&
             !text_equal(status, WORK_STATE_NAMES[WORK_QUEUED]) &&
             !text_equal(status, WORK_STATE_NAMES[WORK_RUNNING]))
        http_reply_error(request, 400, "'%.40s' is no status; give a verdict, queued or running",
                         status);
    else if (parameter_page(request, &parameters))
        store_read(server->store, is_paged ? query_run_page : query_run, &parameters, on_run,
                   request);
}

void runs_show(struct http_request *request)
{
    struct server *server = request->context;
    int64_t id, wait;
    if (!parameter_id(request, &id) || !parameter_wait(request, &wait))
        return;
    if (wait && farm_run(server->farm, id))
        waiters_add(&server->run_waiters, id, request, wait, show_now, NULL);
    else
        show_now(request);
}

/* Cancelling a run that is done changes nothing: whichever was committed first stands. */
void runs_cancel(struct http_request *request)
{
    struct server *server = request->context;
    int64_t id;
    if (!parameter_id(request, &id))
        return;
    struct run *run = farm_run(server->farm, id);
    if (run) {
        audit_record(request, run->spec.project, "cancelled run %" PRId64, id);
        farm_cancel(server->farm, run, server_now());
        server_settle(server);
    }
    runs_reply(request, 200, id);
}

static void on_runs(json_t *page, const struct error *error, void *request)
{
    if (!read_failed(request, page, error, "run"))
        http_reply_json(request, 200, page);
}

/* A misspelt filter would otherwise read as a farm in which nothing matches. */
static bool read_filters(struct http_request *request, struct query_parameters *parameters)
{
    *parameters = (struct query_parameters){
        .project = http_query(request, "project"),
        .suite = http_query(request, "suite"),
        .branch = http_query(request, "branch"),
        .commit = http_query(request, "commit"),
        .state = http_query(request, "state"),
        .verdict = http_query(request, "verdict"),
    };
    if (parameters->state && text_index(WORK_STATE_NAMES, parameters->state) < 0)
        http_reply_error(request, 400, "'%.40s' is no state; give queued, running or done",
                         parameters->state);
    else if (parameters->verdict && !verdict_from_name(parameters->verdict))
        http_reply_error(request, 400, "'%.40s' is no verdict; give one such as passed or failed",
                         parameters->verdict);
    else
        return parameter_page(request, parameters);
    return false;
}

void runs_list(struct http_request *request)
{
    const struct server *server = request->context;
    struct query_parameters parameters;
    if (read_filters(request, &parameters))
        store_read(server->store, query_runs, &parameters, on_runs, request);
}

static void on_queue(json_t *page, const struct error *error, void *context)
{
    struct http_request *request = context;
    if (read_failed(request, page, error, "job"))
        return;
    runs_add_live_jobs(request, page);
    http_reply_json(request, 200, page);
}

void runs_list_queue(struct http_request *request)
{
    const struct server *server = request->context;
    struct query_parameters parameters;
    if (read_filters(request, &parameters))
        store_read(server->store, query_queue, &parameters, on_queue, request);
}
