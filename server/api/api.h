/*
 * The state and the helpers that the API's handlers share. Each of the other files in this
 * directory serves one resource, apart from routes.c, middleware.c, device_filter.c and
 * live_state.c.
 */
#pragma once

#include "common/os/workers.h"
#include "server/auth/auth.h"
#include "server/http/params.h"
#include "server/service/service.h"

/* The context of every request. The three pointers at the top are borrowed. */
struct api {
    struct service *service;
    struct auth *auth;
    struct slurm *slurm;
    int64_t max_space_wait; /* see uploads.h */

    struct workers *result_workers; /* parse large results, compute their verdicts and free them */
    struct map large_finishes;      /* by attempt id; see finish.c */
    struct map pending_keys;        /* idempotency keys that are being looked up; see submit.c */
    struct vec bundle_reads;        /* a queue whose first entry is running; see artifacts.c */
    struct vec log_scans;           /* the same for logs.c */
};

/* Call this once the first group of fields is set. */
void api_open(struct api *api);
bool api_is_busy(const struct api *api);
/* The API must not be busy. It need not have been opened. */
void api_close(struct api *api);

static inline struct api *api_of(const struct http_request *request)
{
    return request->context;
}

static inline struct service *service_of(const struct http_request *request)
{
    return api_of(request)->service;
}

static inline struct scheduler *scheduler_of(const struct http_request *request)
{
    return service_of(request)->scheduler;
}

static inline void api_reply_when_saved(struct http_request *request, unsigned status, json_t *json)
{
    service_reply_when_saved(service_of(request), request, status, json);
}

/* Returns parameters in which only ?project=, ?suite= and ?branch= are set. */
struct query_parameters api_run_filters(const struct http_request *request);
/* Parses ?cursor= and ?limit=. Replies 400 and returns false on bad input. */
bool api_parse_page(struct http_request *request, struct query_parameters *parameters);
/* Parses the job's id in the path and ?attempt=. Fails like api_parse_page(). */
bool api_parse_attempt(struct http_request *request, struct query_parameters *parameters);

/*
 * Checks the result of a database read. If the read failed or found nothing, replies with an error
 * and returns true. subject is what the id in the path identifies, such as "job".
 */
bool api_read_failed(struct http_request *request, const json_t *result, const struct error *error,
                     const char *subject);
/* Runs a query and replies with its result, or as api_read_failed() does. */
void api_reply_with_query(struct http_request *request, store_query *query,
                          const struct query_parameters *parameters, const char *subject);
/* Sends a stored bundle as an attachment with the given file name. */
void api_send_bundle(struct http_request *request, const char *digest, const char *name);
