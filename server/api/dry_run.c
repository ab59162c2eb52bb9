/* POST /runs?dry_run=1: the jobs that a job file would make, and the devices that they could take.
 */
#include "server/api/live_state.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"
#include "server/api/secrets.h"

void runs_try_dry(struct http_request *request)
{
    struct server *server = request->context;
    json_t *body = parameter_body(request);
    if (!body)
        return;
    struct run_spec spec;
    struct error error;
    json_t *plan = run_spec_from_json(&spec, body, &error) && secrets_check(server, &spec, &error)
                       ? farm_dry_run(server->farm, &spec, &error)
                       : NULL;
    run_spec_free(&spec);
    json_decref(body);
    server_settle(server);

    const json_t *jobs = json_object_get(plan, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *devices = json_object_get(json_array_get(jobs, i), "devices");
        for (size_t j = 0; j < json_array_size(devices); j++)
            live_add_to_device(server->farm, json_array_get(devices, j));
    }
    if (plan)
        http_reply_json(request, 200, plan);
    else
        http_reply_failure(request, &error);
}
