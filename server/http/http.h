/*
 * The HTTP listener: libmicrohttpd driven from the libuv loop, on whose thread all of this runs.
 *
 * A handler answers its request exactly once, now or later. Until then the request and all that it
 * points to stay valid, whatever the client does.
 */
#pragma once

#include <stdio.h>

#include "common/os/loop.h"
#include "common/util/buffer.h"
#include "common/util/histogram.h"
#include "common/util/json.h"

struct http;
struct http_request;
struct identity;
struct tls;
typedef void http_handler(struct http_request *request);

/* A route table ends with a zeroed entry. A GET route also serves HEAD. */
struct http_route {
    const char *method;
    const char *pattern; /* "*" matches one path segment, and a final "**" matches the rest */
    http_handler *handler;
    int access;          /* the roles and the scope that the middleware requires */
    int64_t body_limit;  /* 0 if the route takes no body */
    bool body_on_disk;   /* a large body is written to a temporary file */
    bool body_is_kept;   /* the handler stores the body, so it needs free disk space */
    bool no_rate_limit;  /* the route does not count towards max_writes */
    bool works_in_stall; /* the route is served while the database cannot be written */
};

/* The checks that the application runs around its handlers. A check refuses by replying. */
struct http_middleware {
    /* Runs before the body is read. */
    http_handler *authenticate;
    /* Runs next, if the route has body_is_kept. length is 0 if the client did not declare it. */
    void (*check_body_space)(struct http_request *request, int64_t length);
    /* Runs when the body is complete, and calls the route's handler. */
    http_handler *dispatch;
    /* Returns NULL if the request may be parked or stay parked, or else the message for a 401. */
    const char *(*check_parked)(const struct http_request *request);
    void (*free_identity)(struct identity *identity);
};

struct http_limits {
    int64_t connections;
    int64_t waits;        /* the number of parked requests that one client may have */
    int64_t idle_timeout; /* for a request's headers, and for each further part of its body */
};

struct http_settings {
    const struct http_route *routes;
    const struct http_middleware *middleware;
    void *context;
    const char *upload_dir;
    struct http_limits limits;
    struct tls *tls; /* NULL for plain HTTP */
};

struct http_request {
    const struct http_route *route;
    void *context; /* copied from the settings */
    const char *path;
    char *argument; /* the part of the path that "*" matched */

    /* The middleware sets these three. */
    struct identity *identity;
    const char *client_name; /* the key for client_limits.h; all requests without one share a key */
    int64_t max_park_time;

    struct buffer body;
    char *body_path; /* if set, the body is in this file and not in the buffer */
    int body_fd;
};

/* Takes the listening socket over. */
struct http *http_start(uv_loop_t *loop, int listener, const struct http_settings *settings,
                        struct error *error);
/* Answers parked and new requests with 503. The others are still their handlers' to answer. */
void http_drain(struct http *http);
/* Whether a handler still owes an answer. Stop the listener only when none does. */
bool http_is_busy(const struct http *http);
void http_stop(struct http *http);

#define HTTP_STATUS_LIMIT 600

/* What a listener has answered since its start. */
struct http_traffic {
    int64_t replies[HTTP_STATUS_LIMIT]; /* by status; not those to long polls whose clients left */
    struct histogram *durations;        /* of each route's handler, in the order of the routes */
};
const struct http_traffic *http_traffic(const struct http_request *request);
/* Returns the route table of the listener that received the request. */
const struct http_route *http_routes(const struct http_request *request);

/* ---- The request; each gives NULL for what is absent ---- */

const char *http_header(const struct http_request *request, const char *name);
const char *http_query(const struct http_request *request, const char *name);
const char *http_cookie(const struct http_request *request, const char *name);
/* From now on http_query() gives that value, whatever was sent. Both must outlast the request. */
void http_force_query(struct http_request *request, const char *name, const char *value);
bool http_is_secure(const struct http_request *request);
struct http_address {
    char text[64];
};
/* Of the connection's other end, which may be a proxy. */
struct http_address http_client(const struct http_request *request);
/* Moves the body to disk, if it is not there. */
bool http_body_to_disk(struct http_request *request, struct error *error);
/* The body as a stream for the caller to close. Safe on any thread. */
FILE *http_body_open(const struct http_request *request);
/* Frees the disk space of a body that has been read. It blocks, and is safe on any thread. */
void http_body_discard(const struct http_request *request);

/* ---- The answer ---- */

void http_add_header(struct http_request *request, const char *name, const char *format, ...)
    PRINTF_LIKE(3);

/* Takes json over. A large answer to a GET becomes 503 while too many lie unread. */
void http_reply_json(struct http_request *request, unsigned status, json_t *json);
void http_reply_error(struct http_request *request, unsigned status, const char *format, ...)
    PRINTF_LIKE(3);
/* A refusal that passes: Retry-After says how long to wait. Any other 429 or 503 says a second. */
void http_reply_later(struct http_request *request, unsigned status, int64_t wait,
                      const char *message);
/* With the status that fits the error's code. */
void http_reply_failure(struct http_request *request, const struct error *error);
/* For a GET, with the same proviso as JSON. Leaves text empty. */
void http_reply_text(struct http_request *request, const char *type, struct buffer *text);
/* The bytes must never be freed. */
void http_reply_static(struct http_request *request, const char *type, const char *bytes,
                       size_t length);
/* Takes fd over. */
void http_reply_file(struct http_request *request, int fd, int64_t length);

struct http_stream {
    const char *type;
    int64_t length;
    /* Gives at least one byte from the position and returns how many, or -1. */
    int64_t (*read)(void *context, int64_t position, char *bytes, size_t capacity);
    void (*close)(void *context);
    void *context;
};
void http_reply_stream(struct http_request *request, unsigned status,
                       const struct http_stream *stream);

/* ---- Long polls ---- */

enum http_park_end {
    HTTP_PARK_TIMEOUT, /* the callback must see to an answer */
    HTTP_PARK_GONE,    /* the client left, or the listener has refused it; it must not */
};
typedef void http_park_callback(struct http_request *request, enum http_park_end end,
                                void *context);

/* Holds a request until it is unparked or answered, or else until callback is called. */
void http_park(struct http_request *request, int64_t timeout, http_park_callback *callback,
               void *context);
void http_unpark(struct http_request *request);
/* Refuses each parked request of this one's listener to which the guard now objects. */
void http_recheck_parked(const struct http_request *request);
