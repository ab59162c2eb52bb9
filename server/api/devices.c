/* Lists hosts and devices, and sets their admin states. */
#include <inttypes.h>

#include "common/config/field.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/live_state.h"
#include "server/api/routes.h"
#include "server/auth/audit.h"

static void add_sensor_problem(json_t *problems, const struct device *device)
{
    const char *problem = device->sensor_problem;
    if (!problem || !device->host->online || device->missing)
        return;
    json_t *message = json_sprintf("the sensor of device %" PRId64 " %s, so leaks and hardware "
                                   "faults go unseen; check the kernel's log",
                                   device->id, problem);
    json_array_append_new(problems, json_pack("{s:s,s:s,s:o}", "host", device->host->name, "api",
                                              "sensor", "message", message));
}

static json_t *list_problems(const struct scheduler *scheduler)
{
    json_t *problems = json_array();
    for (size_t i = 0; i < scheduler->hosts.count; i++) {
        const struct host *host = scheduler->hosts.items[i];
        for (size_t j = 0; j < host->problems.count; j++) {
            json_t *problem = json_pack("{s:s}", "host", host->name);
            json_set_text(problem, "api", host->problems.items[j].api);
            json_set_text(problem, "message", host->problems.items[j].message);
            json_array_append_new(problems, problem);
        }
    }
    for (size_t i = 0; i < scheduler->devices.count; i++)
        add_sensor_problem(problems, scheduler->devices.items[i]);
    return problems;
}

void devices_list(struct http_request *request)
{
    const struct scheduler *scheduler = scheduler_of(request);
    int64_t count = (int64_t)scheduler->devices.count;
    struct query_parameters page = {.limit = count};
    if ((http_query(request, "limit") || http_query(request, "cursor")) &&
        !api_parse_page(request, &page))
        return;
    json_t *devices = json_array(), *reply = json_pack("{s:o}", "devices", devices);
    int64_t id = page.cursor;
    while (id < count && id - page.cursor < page.limit)
        json_array_append_new(
            devices, live_state_describe_device(scheduler, scheduler_device(scheduler, ++id)));
    if (!page.cursor)
        json_object_set_new(reply, "problems", list_problems(scheduler));
    if (id < count)
        json_set_int(reply, "next", id);
    api_reply_when_saved(request, 200, reply);
}

/* Returns the device that the path names, or replies with an error and returns NULL. */
static struct device *require_device(struct http_request *request)
{
    int64_t id;
    if (!params_id(request, &id))
        return NULL;
    struct device *device = scheduler_device(scheduler_of(request), id);
    if (!device)
        http_reply_error(request, 404, "there is no device %s; see 'ci-farm devices'",
                         request->path_param);
    return device;
}

static void on_events(json_t *page, const struct error *error, void *context)
{
    struct http_request *request = context;
    if (api_read_failed(request, page, error, "device"))
        return;
    json_t *json = live_state_describe_device(scheduler_of(request), require_device(request));
    json_object_update_new(json, page);
    http_reply_json(request, 200, json);
}

void devices_show(struct http_request *request)
{
    const struct service *service = service_of(request);
    const struct device *device = require_device(request);
    struct query_parameters parameters = {.id = device ? device->id : 0};
    if (device && api_parse_page(request, &parameters))
        store_read(service->store, query_device_events, &parameters, on_events, request);
}

void devices_list_hosts(struct http_request *request)
{
    const struct scheduler *scheduler = scheduler_of(request);
    json_t *hosts = json_array();
    for (size_t i = 0; i < scheduler->hosts.count; i++) {
        const struct host *host = scheduler->hosts.items[i];
        json_t *json = json_pack("{s:I,s:s,s:b}", "id", (json_int_t)host->id, "name", host->name,
                                 "online", host->online);
        live_state_add_admin_state(&host->admin, json);
        live_state_add_problems(host, json);
        json_array_append_new(hosts, json);
    }
    api_reply_when_saved(request, 200,
                         json_pack("{s:o,s:I}", "hosts", hosts, "device_count",
                                   (json_int_t)scheduler->devices.count));
}

/* ---- Admin states: the last segment of the route names the state ---- */

struct admin_state_body {
    char *note;
    int64_t duration;
};

static const struct field ADMIN_STATE_FIELDS[] = {
    {"note", FIELD_TEXT, offsetof(struct admin_state_body, note)},
    {"for", FIELD_DURATION, offsetof(struct admin_state_body, duration), SECOND, 30 * DAY},
    {0},
};

static bool apply_admin_state(struct http_request *request, struct admin_state *state,
                              const json_t *json, struct error *error)
{
    const char *verb = path_basename(request->route->pattern);
    enum admin_kind kind = (enum admin_kind)text_index(ADMIN_KIND_NAMES, verb);
    struct admin_state_body body = {.duration = HOUR};
    bool ok = fields_read(ADMIN_STATE_FIELDS, &(struct document){0}, json, &body, error);
    if (ok && kind != ADMIN_HOLD && json_object_get(json, "for"))
        ok = error_set(error, ERROR_INVALID, "only a hold ends by itself; leave out 'for'");
    ok = ok && scheduler_set_admin_state(
                   scheduler_of(request), state,
                   &(struct admin_request){kind, body.note, body.duration, request->identity->name},
                   service_now(), error);
    fields_free(ADMIN_STATE_FIELDS, &body);
    return ok;
}

/* Sets the admin state, and replies with the devices that it affects. */
static void set_admin_state(struct http_request *request, struct admin_state *state)
{
    json_t *json = request->body.length ? params_body(request) : json_object();
    struct error error;
    if (json && apply_admin_state(request, state, json, &error)) {
        const struct scheduler *scheduler = scheduler_of(request);
        for (size_t i = 0; i < scheduler->effects.events.count; i++)
            ((struct device_event *)scheduler->effects.events.items[i])->given_by =
                request->identity->name;
        audit_record(service_of(request)->store, request, NULL, "%s%s%s", state->host->name,
                     state->note ? ": " : "", state->note ? state->note : "");
        service_apply_effects(service_of(request));
        json_t *devices =
            state->device ? json_pack("[o]", live_state_describe_device(scheduler, state->device))
                          : live_state_describe_devices(scheduler, &state->host->devices);
        api_reply_when_saved(request, 200, json_pack("{s:o}", "devices", devices));
    } else if (json) {
        http_reply_from_error(request, &error);
    }
    json_decref(json);
}

void devices_set_admin_state(struct http_request *request)
{
    struct device *device = require_device(request);
    if (device)
        set_admin_state(request, &device->admin);
}

/* Returns the host that the path names, or replies with an error and returns NULL. */
static struct host *require_host(struct http_request *request)
{
    int64_t id;
    if (!params_id(request, &id))
        return NULL;
    struct host *host = scheduler_host(scheduler_of(request), id);
    if (!host)
        http_reply_error(request, 404, "there is no host %s; see /api/v1/hosts",
                         request->path_param);
    return host;
}

void devices_set_host_admin_state(struct http_request *request)
{
    struct host *host = require_host(request);
    if (host)
        set_admin_state(request, &host->admin);
}

void devices_stop_host(struct http_request *request)
{
    struct scheduler *scheduler = scheduler_of(request);
    struct host *host = require_host(request);
    struct error error;
    if (!host)
        return;
    if (!scheduler_dismiss(scheduler, host, service_now(), &error)) {
        http_reply_from_error(request, &error);
        return;
    }
    audit_record(service_of(request)->store, request, NULL, "%s", host->name);
    service_apply_effects(service_of(request));
    api_reply_when_saved(
        request, 200,
        json_pack("{s:o}", "devices", live_state_describe_devices(scheduler, &host->devices)));
}
