/* Long polls. A parked request waits for an event, a timeout or its client's disconnect. */
#include "server/http/internal.h"

static void end_park(struct request_state *state, enum http_park_end end)
{
    http_park_callback *callback = state->park_callback;
    http_unpark(&state->request);
    if (callback)
        callback(&state->request, end, state->park_context);
}

void park_abort(struct request_state *state)
{
    end_park(state, HTTP_PARK_GONE);
    http_add_header(&state->request, MHD_HTTP_HEADER_CONNECTION, "close");
    http_reply_error(&state->request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "the server is stopping; try again in a moment");
}

static void on_park_timeout(void *context)
{
    end_park(context, HTTP_PARK_TIMEOUT);
}

static void on_disconnect(int fd, int events, void *context)
{
    (void)fd;
    (void)events;
    struct request_state *state = context;
    state->client_left = true;
    park_abort(state);
}

static bool refuse_if_unauthorized(struct request_state *state)
{
    const char *message = state->http->settings.middleware->check_parked(&state->request);
    if (!message)
        return false;
    end_park(state, HTTP_PARK_GONE);
    http_reply_error(&state->request, MHD_HTTP_UNAUTHORIZED, "%s", message);
    return true;
}

void http_recheck_parked(const struct http_request *request)
{
    const struct map *parked = &((const struct request_state *)request)->http->parked;
    struct vec all = {0};
    struct map_cursor cursor = {0};
    for (struct request_state *state; (state = map_next(parked, &cursor));)
        vec_push(&all, state);
    /* Refusing one request may resume others. None is freed until the daemon next runs. */
    for (struct request_state *state; (state = vec_pop(&all));) {
        if (state->park_callback)
            refuse_if_unauthorized(state);
    }
    vec_free(&all);
}

void http_park(struct http_request *request, int64_t timeout, http_park_callback *callback,
               void *context)
{
    struct request_state *state = (struct request_state *)request;
    struct http *http = state->http;
    state->park_callback = callback;
    state->park_context = context;
    if (http->draining) {
        park_abort(state);
        return;
    }
    if (refuse_if_unauthorized(state))
        return;
    request_reserve(state, RESOURCE_READS, 0);
    if (!request_reserve(state, RESOURCE_WAITS, 1)) {
        callback(request, HTTP_PARK_GONE, context);
        return;
    }
    map_put_id(&http->parked, (int64_t)(intptr_t)state, state);
    state->park_timer = timer_open(http->loop, on_park_timeout, state);
    timer_start(state->park_timer,
                timeout < request->max_park_time ? timeout : request->max_park_time);

    /* The daemon does not watch a suspended connection, so it would not notice a disconnect. */
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(state->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    state->park_watch = watch_open(http->loop, info->connect_fd, on_disconnect, state);
    watch_for(state->park_watch, UV_DISCONNECT);
}
