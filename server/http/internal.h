/* Within server/http: what the listener keeps of itself and of each request. */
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
    struct map parked; /* exchanges, by address */
    struct connections connections;
    struct handshakes handshakes;
    struct client_limits client_limits;
    struct http_traffic traffic;
    size_t suspended;
    bool resumed; /* since the daemon last started to run */
    bool draining;
};

struct request_state {
    struct http_request request; /* first, so that each converts to the other */
    struct http *http;
    struct MHD_Connection *connection;
    int64_t body_length;
    int64_t refused_at; /* how much of the body had come by then */
    int64_t synced_length;
    int sync_errno;
    struct request_usage usage;
    const char *forced_name;
    const char *forced_value;
    bool handled;
    bool suspended;
    bool client_left;
    uint64_t working_since; /* uv_hrtime() when its handler got it, or its parking ended */

    struct strings headers; /* of the answer: names and values in turn */
    struct MHD_Response *response;
    unsigned status;

    struct timer *park_timer;
    struct watch *park_watch;
    http_park_callback *park_callback;
    void *park_context;
};

/* Only from the daemon's call for this request. The request stays valid until it is resumed. */
void request_suspend(struct request_state *state);
/* Lets the daemon go on with the body, or send exchange->response. */
void request_resume(struct request_state *state);
/* Ends a parked request as if its client had left. */
void park_abort(struct request_state *state);
/* Adds to the body, or answers the request with why it cannot. */
void body_append(struct request_state *state, const char *bytes, size_t length);
/* After each piece: suspends the request for a sync, if enough of its body is not yet on disk. */
void body_sync_if_due(struct request_state *state);
void body_remove_file(struct request_state *state);
/* Answers the request if its route takes no body of that length, or there is no room for one. */
void body_check_length(struct request_state *state, int64_t length);
/* Sets how much the request holds of a resource. Answers it, and returns false, if it cannot. */
bool request_reserve(struct request_state *state, enum resource resource, int64_t amount);
