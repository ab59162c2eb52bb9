/* One POST of JSON to another service, from the loop, and what its answer means. */
#pragma once

#include <stdint.h>
#include <uv.h>

#include "common/util/error.h"
#include "common/util/vec.h"

struct post_request {
    char *url;
    struct strings headers;
    char *body;
    char *secret;             /* an answer that repeats it is not quoted; or NULL */
    const char *already_done; /* a 400 that says this means success; or NULL */
};

void post_request_free(struct post_request *request);

enum post_outcome {
    POST_DELIVERED,
    POST_FAILED,       /* trying again may help */
    POST_RATE_LIMITED, /* nothing more may go there for a while */
    POST_REFUSED,      /* trying again will not help */
};

struct post_result {
    enum post_outcome outcome;
    int64_t pause; /* that the service asked for, or 0 */
    char cause[400];
};

struct post_response {
    long status;
    const char *body;
    int64_t retry_after;   /* seconds, or 0 */
    const char *remaining; /* the rate limit's two headers, or NULL */
    const char *reset;
};

struct post_result http_post_classify(const struct post_request *request, const struct post_response *answer,
                              int64_t wall_now);

struct multi;
struct multi *http_post_open_multi(uv_loop_t *loop);

typedef void post_done(const struct post_result *result, void *context);
/* Takes request's contents over. Calls done once, later, unless it is cancelled first. */
struct http_post *http_post_send(struct multi *multi, struct post_request *request, post_done *done,
                       void *context);
/* NULL is ignored. */
void http_post_cancel(struct http_post *post);
