/*
 * Parses a request's path, query and body. On bad input each function replies 400 (or 413, for a
 * body that is too large to parse) and returns false or NULL.
 */
#pragma once

#include "server/http/http.h"

/* Parses the part of the path that "*" matched as an id. */
bool params_id(struct http_request *request, int64_t *id);
/* Leaves *value unchanged if the query does not have the parameter. */
bool params_int(struct http_request *request, const char *name, int64_t min, int64_t max,
                int64_t *value);
/* Parses ?wait= into milliseconds, or 0 if it is absent. The result is capped at an hour. */
bool params_wait(struct http_request *request, int64_t *wait);
/* Parses the body as JSON. The caller releases the result. */
json_t *params_body(struct http_request *request);
/* Like params_body(), for an object that may hold secrets: the error never quotes the body. */
json_t *params_secret_body(struct http_request *request);
