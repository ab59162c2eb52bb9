/* HTTP calls to ci-server: libcurl on a libuv loop. Everything here runs on the loop's thread. */
#pragma once

#include <curl/curl.h>
#include <uv.h>

#include "common/client/trust.h"
#include "common/util/buffer.h"
#include "common/util/json.h"

struct client;
struct client_call;

/* Valid during the callback alone. */
struct client_reply {
    long status;        /* 0 if the server gave no answer */
    bool ok;            /* a 2xx answer, received whole */
    struct error error; /* if not ok; ERROR_UNREACHABLE means that trying again may help */
    json_t *json;       /* the body, if it is JSON */
    CURL *transfer;
};

typedef void client_done(const struct client_reply *reply, void *context);

/* Copied by client_send(), but for `file`. */
struct client_request {
    const char *method;
    const char *path;   /* after the server's URL, with its query */
    const char *header; /* one more, as "Name: value" */

    /* The body: JSON, or else bytes followed by a part of an open file. */
    const json_t *json;
    const char *bytes;
    int file;
    int64_t file_offset;
    int64_t file_length;
    /* Hears how much of the body has gone, if it is set. */
    void (*on_sent)(int64_t sent, void *meter);
    void *meter;

    /* Takes the body of a 2xx answer piece by piece; returning false ends the call. */
    bool (*sink)(const char *bytes, size_t length, void *context);
    int64_t wait; /* how long the server may hold the call before it answers */
    client_done *done;
    void *context;
};

/*
 * Checks a URL as a person gives it, and returns it with no final slash. One with no scheme gets
 * https, or http on loopback.
 */
char *client_clean_url(const char *url, struct error *error);
/* Checks that a token can stand in a header. */
bool client_check_token(const char *token, struct error *error);
/* Reads one from standard input, unseen on a terminal, and checks it. The caller frees it. */
char *client_read_token(struct error *error);

/* NULL if trust_check() fails. A server that fails the check of its certificate is ERROR_REFUSED.
 */
struct client *client_open(uv_loop_t *loop, const char *url, const struct trust *trust,
                           struct error *error);
void client_set_token(struct client *client, const char *token);
const char *client_url(const struct client *client);
/*
 * For a link that has gone silent: closes every connection, kept ones too, and ends each call as
 * unanswered. Not to be called from a callback.
 */
void client_reconnect(struct client *client);
/* Drops every call. Not to be called from a callback. */
void client_close(struct client *client);

/* Calls done exactly once, later, unless the call is cancelled first. */
struct client_call *client_send(struct client *client, const struct client_request *request);
void client_cancel(struct client_call *call);

const char *client_reply_header(const struct client_reply *reply, const char *name);
/* Adds "?name=value" or "&name=value" to a path, unless value is NULL. */
void client_add_query(struct buffer *path, const char *name, const char *value);

/* The pause before the next try after that many failures: it doubles up to 5 s, with jitter. */
int64_t client_backoff(int failures);
