#include "server/api/context.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/submit.h"
#include "server/api/upload_space.h"
#include "server/auth/audit.h"
#include "server/notify/notifications.h"

/* An agent whose polls are refused waits up to 5 s between them. */
#define LEASE_GRACE_AFTER_STALL (6 * SECOND)
#define RESULT_THREADS 2

struct saved_reply {
    struct http_request *request;
    unsigned status;
    json_t *json;
};

struct instant server_now(void)
{
    return (struct instant){.steady = clock_steady(), .wall = clock_wall()};
}

static void on_deadline(void *context)
{
    struct server *server = context;
    int64_t ended_at = store_stall_ended_at(server->store);
    if (store_is_stalled(server->store) ||
        (ended_at && clock_steady() < ended_at + LEASE_GRACE_AFTER_STALL)) {
        timer_start(server->deadline, SECOND);
        return;
    }
    farm_tick(server->farm, server_now());
    server_settle(server);
}

static bool has_room(void *context, struct error *error)
{
    struct server *server = context;
    return quota_check_queue(&server->quota, server->farm, error) &&
           space_check(&server->space, SPACE_NEW_WORK, 0, error);
}

static int64_t submit_triggered(void *server, const struct document *job_file, struct error *error)
{
    return submit_run(server, job_file, NULL, error);
}

static void settle(void *server)
{
    server_settle(server);
}

bool server_open_outbound(struct server *server, const struct data_folder *data,
                          struct error *error)
{
    struct outbound *outbound = &server->outbound;
    outbound->loop = server->loop;
    outbound->store = server->store;
    outbound->farm = server->farm;
    outbound->registry = &server->registry;
    outbound->has_room = has_room;
    outbound->submit = submit_triggered;
    outbound->settle = settle;
    outbound->context = server;
    return outbound_open(outbound, data, error);
}

void server_start(struct server *server)
{
    server->deadline = timer_open(server->loop, on_deadline, server);
    server->result_workers = workers_start_pool(server->loop, RESULT_THREADS, true);
    server->started_at = clock_wall();
    quota_start(&server->quota, server->farm);
    tallies_start(&server->tallies, server->farm);
    server_settle(server);
}

void server_stop(struct server *server)
{
    timer_close(&server->deadline);
    outbound_stop(&server->outbound);
}

static void note_attempt(struct server *server, const struct attempt *attempt, struct vec *woken)
{
    waiters_take(&server->log_waiters, attempt->job_id, woken);
    if (attempt->state != ATTEMPT_CLOSED)
        return;
    upload_space_forget(server, attempt->id);
    if (!attempt->outcome)
        log_queue_seal(&server->logs, attempt->id, NULL, NULL, NULL);
    if (attempt->verdict == VERDICT_INFRA)
        log_warning("job %" PRId64 ", attempt %" PRId64 ": %s", attempt->job_id, attempt->number,
                    attempt->reason);
}

static void log_event(const struct server *server, const struct device_event *event)
{
    const struct device *device = farm_device(server->farm, event->device_id);
    log_info("device %" PRId64 " on %s: %s%s%s", device->id, device->host->name, event->kind,
             event->text ? ": " : "", event->text ? event->text : "");
}

void server_settle(struct server *server)
{
    const struct farm_effects *effects = &server->farm->effects;
    struct instant now = server_now();
    store_save_effects(server->store, effects, now.wall);
    notices_for_effects(&server->outbound, effects);
    tallies_note_effects(&server->tallies, effects);
    if (server->acting)
        audit_cover(server->acting);
    store_commit(server->store, NULL, NULL);

    /* Woken requests act on the farm, so they wait until this round's effects are cleared. */
    struct vec woken = {0};
    for (size_t i = 0; i < effects->news.count; i++)
        waiters_take(&server->polls, ((const struct host *)effects->news.items[i])->id, &woken);
    for (size_t i = 0; i < effects->events.count; i++)
        log_event(server, effects->events.items[i]);
    for (size_t i = 0; i < effects->attempts.count; i++)
        note_attempt(server, effects->attempts.items[i], &woken);
    for (size_t i = 0; i < effects->jobs.count; i++)
        waiters_take(&server->log_waiters, ((const struct job *)effects->jobs.items[i])->id,
                     &woken);
    for (size_t i = 0; i < effects->runs.count; i++) {
        const struct run *run = effects->runs.items[i];
        quota_note_run(&server->quota, run);
        if (run->state == WORK_DONE)
            waiters_take(&server->run_waiters, run->id, &woken);
    }
    farm_clear_effects(server->farm);

    int64_t deadline = farm_next_deadline(server->farm);
    if (server->deadline && deadline != INT64_MAX)
        timer_start(server->deadline, deadline - now.steady);
    waiters_resume(&woken);
}

static void send_saved_reply(void *context)
{
    struct saved_reply *reply = context;
    http_reply_json(reply->request, reply->status, reply->json);
    free(reply);
}

/* A read acknowledges nothing, so it is answered. An agent repeats its request later. */
static void send_unless_stalled(const struct error *stall, void *context)
{
    struct saved_reply *reply = context;
    if (!stall || reply->request->route->access != ROLE_AGENT) {
        send_saved_reply(reply);
        return;
    }
    http_reply_failure(reply->request, stall);
    json_decref(reply->json);
    free(reply);
}

void server_reply_when_saved(struct http_request *request, unsigned status, json_t *json)
{
    const struct server *server = request->context;
    struct saved_reply *reply = mem_alloc(sizeof(*reply));
    *reply = (struct saved_reply){request, status, json};
    audit_cover(request);
    if (request->route->access == ROLE_AGENT || text_equal(request->route->method, "GET"))
        store_commit_unless_stalled(server->store, send_unless_stalled, reply);
    else
        store_commit(server->store, send_saved_reply, reply);
}
