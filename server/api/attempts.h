/* What the handlers of agents' uploads share. */
#pragma once

#include "server/api/context.h"

/* The agent drops its spool on this answer, so whatever closed the attempt must be on disk. */
#define ATTEMPT_IS_OVER "this attempt is over; drop it"

/* The open attempt with that id, if the request comes from its host and has its token; or NULL. */
struct attempt *attempts_find(const struct http_request *request, int64_t id);
/* The same for the attempt that the request names. Answers the request if it returns NULL. */
struct attempt *attempts_fenced(struct http_request *request);
/* {"log_length"} */
json_t *attempts_log_length_json(int64_t stored);
