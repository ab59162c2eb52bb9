/* The state of the listener and of each request. Only files in server/http include this. */
#pragma once

#include <microhttpd.h>

#include "common/util/map.h"
#include "server/http/client_limits.h"
#include "server/http/connections.h"
#include "server/http/handshakes.h"
#include "server/http/http.h"

struct http {
    uv_loop_t *loop;
    struct http_settings settings;
    struct MHD_Daemon *daemon;
    struct watch *watch;
    struct timer *timer;
    struct map parked; /* struct request_state, by address */
    struct connections connections;
    struct handshakes handshakes;
    struct client_limits client_limits;
    struct http_traffic traffic;
    size_t suspended;
    bool resumed; /* a request was resumed since the daemon last started to run */
    bool draining;
};

struct request_state {
    struct http_request request; /* first, so that a cast converts between the two */
    struct http *http;
    struct MHD_Connection *connection;
    int64_t body_length;
    int64_t refused_at; /* the body's length when the request was refused */
    int64_t synced_length;
    int sync_errno;
    struct request_usage usage;
    /* See http_force_query(). */
    const char *forced_name;
    const char *forced_value;
    bool handled;
    bool suspended;
    bool client_left;
    uint64_t working_since; /* uv_hrtime() when the handler started or the parking ended */

    struct strings headers; /* the reply's headers: names and values alternate */
    struct MHD_Response *response;
    unsigned status;

    struct timer *park_timer;
    struct watch *park_watch;
    http_park_callback *park_callback;
    void *park_context;
};

/* Call this only from the daemon's callback for the request, which stays valid until resumed. */
void request_suspend(struct request_state *state);
/* Lets the daemon continue to read the body, or send state->response. */
void request_resume(struct request_state *state);
/* Ends a parked request with HTTP_PARK_GONE, and replies 503. */
void park_abort(struct request_state *state);
/* Appends to the body, or replies with an error. */
void body_append(struct request_state *state, const char *bytes, size_t length);
/* Suspends the request while its body file is synced, if enough of the file is not yet on disk. */
void body_sync_if_due(struct request_state *state);
void body_remove_file(struct request_state *state);
/* Replies with an error if a body of that length exceeds the route's or the client's limit. */
void body_check_length(struct request_state *state, int64_t length);
/* Sets how much of a resource the request uses. Over a limit, replies and returns false. */
bool request_reserve(struct request_state *state, enum resource resource, int64_t amount);
