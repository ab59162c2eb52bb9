/* A long poll is a request that waits for an event, a timeout or its client's disconnect. */
#include "server/http/internal.h"

static void end_long_poll(struct request_state *state, enum long_poll_end end)
{
    long_poll_callback *callback = state->poll_callback;
    http_long_poll_stop(&state->request);
    if (callback)
        callback(&state->request, end, state->poll_context);
}

void request_abort(struct request_state *state)
{
    end_long_poll(state, LONG_POLL_ABORTED);
    http_add_header(&state->request, MHD_HTTP_HEADER_CONNECTION, "close");
    http_reply_error(&state->request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "the server is stopping; try again in a moment");
}

static void on_timeout(void *context)
{
    end_long_poll(context, LONG_POLL_TIMEOUT);
}

static void on_disconnect(int fd, int events, void *context)
{
    (void)fd;
    (void)events;
    struct request_state *state = context;
    state->client_disconnected = true;
    request_abort(state);
}

static bool refuse_if_unauthorized(struct request_state *state)
{
    const char *message = state->http->settings.middleware->check_long_poll(&state->request);
    if (!message)
        return false;
    end_long_poll(state, LONG_POLL_ABORTED);
    http_reply_error(&state->request, MHD_HTTP_UNAUTHORIZED, "%s", message);
    return true;
}

void http_recheck_long_polls(const struct http_request *request)
{
    const struct map *long_polls = &((const struct request_state *)request)->http->long_polls;
    struct vec all = {0};
    struct map_cursor cursor = {0};
    for (struct request_state *state; (state = map_next(long_polls, &cursor));)
        vec_push(&all, state);
    /* Refusing one request may resume others. None is freed until libmicrohttpd next runs. */
    for (struct request_state *state; (state = vec_pop(&all));) {
        if (state->poll_callback)
            refuse_if_unauthorized(state);
    }
    vec_free(&all);
}

void http_long_poll_start(struct http_request *request, int64_t timeout,
                          long_poll_callback *callback, void *context)
{
    struct request_state *state = (struct request_state *)request;
    struct http *http = state->http;
    state->poll_callback = callback;
    state->poll_context = context;
    if (http->draining) {
        request_abort(state);
        return;
    }
    if (refuse_if_unauthorized(state))
        return;
    request_release(state, RESOURCE_ACTIVE_GETS);
    if (!request_reserve(state, RESOURCE_LONG_POLLS, 1)) {
        callback(request, LONG_POLL_ABORTED, context);
        return;
    }
    map_put_id(&http->long_polls, (int64_t)(intptr_t)state, state);
    state->poll_timer = timer_open(http->loop, on_timeout, state);
    timer_start(state->poll_timer,
                timeout < request->max_poll_timeout ? timeout : request->max_poll_timeout);

    /* libmicrohttpd does not watch a suspended connection, so it would not notice a disconnect. */
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(state->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    state->disconnect_watch = watch_open(http->loop, info->connect_fd, on_disconnect, state);
    watch_for(state->disconnect_watch, UV_DISCONNECT);
}
