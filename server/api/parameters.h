/* Reads a request's path, query and body. On bad input each answers 400 and returns false or NULL.
 */
#pragma once

#include "server/api/context.h"

/* What "*" matched, as an id. */
bool parameter_id(struct http_request *request, int64_t *id);
/* Leaves *value alone if the query does not name it. */
bool parameter_int(struct http_request *request, const char *name, int64_t min, int64_t max,
                   int64_t *value);
/* ?wait=SECONDS as milliseconds, 0 if absent; a longer wait than the server allows is cut short. */
bool parameter_wait(struct http_request *request, int64_t *wait);
/* ?cursor= and ?limit= */
bool parameter_page(struct http_request *request, struct query_parameters *parameters);
/* Whether the body, if it is JSON, is small enough to parse; the answer to one that is not is 413.
 */
bool parameter_body_fits(struct http_request *request);
json_t *parameter_body(struct http_request *request);

/* For a store_answer: replies to a read that failed or found nothing, and returns true if it did.
 */
bool read_failed(struct http_request *request, const json_t *result, const struct error *error,
                 const char *what);
