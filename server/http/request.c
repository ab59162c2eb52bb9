/* Reads the parts of a request, and suspends and resumes its connection. */
#include <netdb.h>

#include "common/util/text.h"
#include "server/http/internal.h"

static const char *lookup(const struct http_request *request, enum MHD_ValueKind kind,
                          const char *name)
{
    return MHD_lookup_connection_value(((const struct request_state *)request)->connection, kind,
                                       name);
}

const char *http_header(const struct http_request *request, const char *name)
{
    return lookup(request, MHD_HEADER_KIND, name);
}

const char *http_query(const struct http_request *request, const char *name)
{
    const struct request_state *state = (const struct request_state *)request;
    return text_equal(name, state->override_name) ? state->override_value
                                                  : lookup(request, MHD_GET_ARGUMENT_KIND, name);
}

void http_override_query(struct http_request *request, const char *name, const char *value)
{
    struct request_state *state = (struct request_state *)request;
    state->override_name = name;
    state->override_value = value;
}

bool http_is_secure(const struct http_request *request)
{
    return ((const struct request_state *)request)->http->settings.tls != NULL;
}

struct http_address http_peer_address(const struct http_request *request)
{
    struct MHD_Connection *connection = ((const struct request_state *)request)->connection;
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    socklen_t size =
        peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    struct http_address address = {""};
    getnameinfo(peer, size, address.text, sizeof(address.text), NULL, 0, NI_NUMERICHOST);
    return address;
}

const char *http_cookie(const struct http_request *request, const char *name)
{
    return lookup(request, MHD_COOKIE_KIND, name);
}

const struct http_route *http_routes(const struct http_request *request)
{
    return ((const struct request_state *)request)->http->settings.routes;
}

void request_suspend(struct request_state *state)
{
    state->suspended = true;
    state->http->suspended++;
    MHD_suspend_connection(state->connection);
}

void request_resume(struct request_state *state)
{
    struct http *http = state->http;
    if (!state->suspended)
        return;
    state->suspended = false;
    http->suspended--;
    http->resumed = true;
    MHD_resume_connection(state->connection);
    timer_start(http->timer, 0);
}

void request_release(struct request_state *state, enum resource resource)
{
    client_limits_set_usage(&state->http->client_limits, &state->usage, NULL, resource, 0);
}

void http_long_poll_stop(struct http_request *request)
{
    struct request_state *state = (struct request_state *)request;
    map_remove_id(&state->http->long_polls, (int64_t)(intptr_t)state);
    timer_close(&state->poll_timer);
    watch_close(&state->disconnect_watch);
    if (state->poll_callback)
        state->working_since = uv_hrtime();
    state->poll_callback = NULL;
    request_release(state, RESOURCE_LONG_POLLS);
}

const struct http_traffic *http_traffic(const struct http_request *request)
{
    return &((const struct request_state *)request)->http->traffic;
}
