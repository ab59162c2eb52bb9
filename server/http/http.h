/*
 * The HTTP server: libmicrohttpd, driven by the libuv loop. Everything runs on the loop's thread
 * unless its comment says otherwise.
 *
 * A handler replies to its request exactly once, either before it returns or from a later callback.
 * Until then the request and everything that it points to stay valid, even if the client
 * disconnects.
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
    int roles_and_scope;   /* the bits of enum role and enum scope, for the middleware */
    int64_t body_limit;    /* 0 if the route takes no body */
    bool body_on_disk;     /* a large body is written to a temporary file */
    bool needs_disk_space; /* the handler stores the body permanently */
    bool no_rate_limit;    /* the route does not count towards max_writes */
    bool works_without_db; /* the route is served while the database cannot be written */
};

/* The checks that the application runs around its handlers. A check refuses by replying. */
struct http_middleware {
    /* Runs before the body is read. */
    http_handler *authenticate;
    /* Runs next, if the route sets needs_disk_space. length is 0 if it was not declared. */
    void (*check_body_space)(struct http_request *request, int64_t length);
    /* Runs when the body is complete, and calls the route's handler. */
    http_handler *dispatch;
    /* Returns NULL if a long poll may start or continue, or else the message for a 401. */
    const char *(*check_long_poll)(const struct http_request *request);
    void (*free_identity)(struct identity *identity);
};

struct http_limits {
    int64_t connections;
    int64_t long_polls;   /* the limit for each client */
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
    char *path_param; /* the part of the path that "*" matched */

    /* The middleware sets these three. */
    struct identity *identity;
    const char *client_name; /* the key for client_limits.h; all requests without one share a key */
    int64_t max_poll_timeout;

    struct buffer body;
    char *body_path; /* if set, the body is in this file and not in the buffer */
    int body_fd;
};

/* Takes ownership of the listening socket. Returns NULL on failure. */
struct http *http_start(uv_loop_t *loop, int listener, const struct http_settings *settings,
                        struct error *error);
/* Replies 503 to long polls and new requests. Handlers must still answer their other requests. */
void http_drain(struct http *http);
/* Returns true while a reply is outstanding. Call http_stop() only when this is false. */
bool http_is_busy(const struct http *http);
void http_stop(struct http *http);

#define HTTP_STATUS_LIMIT 600

/* Statistics of the replies since the listener started. */
struct http_traffic {
    int64_t replies[HTTP_STATUS_LIMIT]; /* by status, without abandoned long polls */
    struct histogram *durations;        /* handler times, indexed like the route table */
};
const struct http_traffic *http_traffic(const struct http_request *request);
/* Returns the route table of the listener that received the request. */
const struct http_route *http_routes(const struct http_request *request);

/* ---- Reading the request ---- */

/* These three return NULL if the request has no such header, parameter or cookie. */
const char *http_header(const struct http_request *request, const char *name);
const char *http_query(const struct http_request *request, const char *name);
const char *http_cookie(const struct http_request *request, const char *name);
/* Overrides one parameter for http_query(). Both strings must outlive the request. */
void http_override_query(struct http_request *request, const char *name, const char *value);
/* Returns true if the connection uses TLS. */
bool http_is_secure(const struct http_request *request);
struct http_address {
    char text[64];
};
/* Returns the address of the connection's peer, which may be a proxy. */
struct http_address http_peer_address(const struct http_request *request);
/* Moves the body from memory to a temporary file, unless it is already in one. */
bool http_body_to_disk(struct http_request *request, struct error *error);
/* Opens the body for reading, or returns NULL if it is empty. The caller closes it. Thread-safe. */
FILE *http_body_open(const struct http_request *request);
/* Frees the disk space of a body that has been read. This blocks, and is thread-safe. */
void http_body_discard(const struct http_request *request);

/* ---- Replying ---- */

void http_add_header(struct http_request *request, const char *name, const char *format, ...)
    PRINTF_LIKE(3);

/*
 * Takes ownership of json. A large reply to a GET is replaced by 429 or 503 if too much memory is
 * already held by replies that clients have not read.
 */
void http_reply_json(struct http_request *request, unsigned status, json_t *json);
void http_reply_error(struct http_request *request, unsigned status, const char *format, ...)
    PRINTF_LIKE(3);
/* Refuses a request temporarily, with wait in Retry-After. Other 429 and 503 replies say 1 s. */
void http_reply_retry_after(struct http_request *request, unsigned status, int64_t wait,
                            const char *message);
/* Replies with the error's message, and the HTTP status that corresponds to its code. */
void http_reply_from_error(struct http_request *request, const struct error *error);
/* Replies 200, subject to the same memory limit as JSON. Leaves text empty. */
void http_reply_text(struct http_request *request, const char *type, struct buffer *text);
/* Replies 200 with bytes that are never freed. */
void http_reply_static(struct http_request *request, const char *type, const char *bytes,
                       size_t length);
/* Replies 200 with a whole file, and takes ownership of fd. */
void http_reply_file(struct http_request *request, int fd, int64_t length);

struct http_stream {
    const char *type;
    int64_t length;
    /* Reads at least one byte at the position. Returns the number of bytes, or -1 on failure. */
    int64_t (*read)(void *context, int64_t position, char *bytes, size_t capacity);
    void (*close)(void *context);
    void *context;
};
void http_reply_stream(struct http_request *request, unsigned status,
                       const struct http_stream *stream);

/* ---- Long polls ---- */

enum long_poll_end {
    LONG_POLL_TIMEOUT, /* the callback is responsible for the reply */
    LONG_POLL_ABORTED, /* a disconnect, refusal or shutdown; the callback must not reply */
};
typedef void long_poll_callback(struct http_request *request, enum long_poll_end end,
                                void *context);

/* Makes a request wait. Calls the callback once, unless the poll is stopped or answered first. */
void http_long_poll_start(struct http_request *request, int64_t timeout,
                          long_poll_callback *callback, void *context);
void http_long_poll_stop(struct http_request *request);
/* Runs check_long_poll on all the listener's long polls, and refuses those that fail. */
void http_recheck_long_polls(const struct http_request *request);
