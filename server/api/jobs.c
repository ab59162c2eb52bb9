/* Jobs and their test results. */
#include "server/api/live_state.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"

static void on_job(json_t *job, const struct error *error, void *context)
{
    struct http_request *request = context;
    const struct server *server = request->context;
    if (read_failed(request, job, error, "job"))
        return;
    live_add_to_job(server->farm, job);
    http_reply_json(request, 200, job);
}

void jobs_show(struct http_request *request)
{
    const struct server *server = request->context;
    struct query_parameters parameters = {0};
    if (parameter_id(request, &parameters.id))
        store_read(server->store, query_job, &parameters, on_job, request);
}

static void on_results(json_t *page, const struct error *error, void *request)
{
    const char *what = http_query(request, "attempt") ? "such attempt of job" : "job";
    if (!read_failed(request, page, error, what))
        http_reply_json(request, 200, page);
}

static void list_results(struct http_request *request, store_query *query)
{
    const struct server *server = request->context;
    struct query_parameters parameters = {0};
    if (parameter_id(request, &parameters.id) && parameter_page(request, &parameters) &&
        parameter_int(request, "attempt", 1, INT32_MAX, &parameters.attempt))
        store_read(server->store, query, &parameters, on_results, request);
}

void jobs_list_tests(struct http_request *request)
{
    list_results(request, query_tests);
}

void jobs_list_failures(struct http_request *request)
{
    list_results(request, query_failures);
}
