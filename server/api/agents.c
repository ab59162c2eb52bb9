/* Agents' long polls. */
#include <stdlib.h>

#include "common/os/log.h"
#include "common/util/units.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"
#include "server/api/secrets.h"

#define HOLD_LIMIT (15 * SECOND)

/* Short enough that a poll can be lost and made again well within the lease. */
static int64_t hold_time(const struct farm *farm)
{
    return farm->lease / 4 < HOLD_LIMIT ? farm->lease / 4 : HOLD_LIMIT;
}

static struct host *caller_of(const struct http_request *request)
{
    return farm_host(((const struct server *)request->context)->farm, request->caller);
}

static void answer_poll(struct http_request *request)
{
    const struct server *server = request->context;
    json_t *state = farm_desired_state(caller_of(request));
    const json_t *attempts = json_object_get(state, "attempts");
    for (size_t i = 0; i < json_array_size(attempts); i++)
        secrets_add_to_assignment(server,
                                  json_object_get(json_array_get(attempts, i), "assignment"));
    json_set_int(state, "hold_ms", hold_time(server->farm));
    server_reply_when_saved(request, 200, state);
}

static void on_poll_dropped(struct http_request *request)
{
    struct server *server = request->context;
    farm_disconnect(server->farm, caller_of(request), server_now());
    server_settle(server);
}

static void take_poll(struct http_request *request, const struct legacy_sync_poll *poll)
{
    struct server *server = request->context;
    struct host *host = caller_of(request);
    bool was_online = host->online;
    enum sync_result result = farm_sync(server->farm, host, poll, server_now());
    if (result == SYNC_REPLACED) {
        http_reply_error(request, 409,
                         "another agent has taken over as '%s' with the same token; give each "
                         "machine a --data folder and a --name of its own",
                         host->name);
        return;
    }
    if (result == SYNC_STALE) {
        http_reply_error(request, 429, "a newer poll has overtaken this one");
        return;
    }
    if (host->online != was_online)
        log_info("the host %s %s", host->name, host->online ? "is online" : "has left");

    /* The poll before this one is answered too. Its agent ignores it, and keeps the connection. */
    bool has_news = host->has_news;
    server_settle(server);
    waiters_wake(&server->polls, host->id);
    if (has_news)
        answer_poll(request);
    else
        waiters_add(&server->polls, host->id, request, hold_time(server->farm), answer_poll,
                    on_poll_dropped);
}

void agents_sync(struct http_request *request)
{
    struct legacy_sync_poll poll;
    struct error error;
    json_t *body = parameter_body(request);
    if (!body)
        return;
    buffer_free(&request->body); /* thousands of polls wait at once */
    const struct server *server = request->context;
    if (!legacy_sync_poll_from_json(&poll, body, &error))
        http_reply_failure(request, &error);
    else if (!quota_check_inventory(&server->quota, server->farm, caller_of(request),
                                    poll.inventory, &error))
        http_reply_error(request, 413, "%s", error.message);
    else
        take_poll(request, &poll);
    free(poll.held);
    json_decref(body);
}
