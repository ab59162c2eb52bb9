/* The checks that are shared by the routes to which agents upload logs, bundles and results. */
#pragma once

#include "server/api/api.h"

/*
 * Returns the open attempt that the path names, if the request comes from its host and carries its
 * attempt token. Otherwise it replies, with 410 unless the id is malformed, and returns NULL.
 */
struct attempt *uploads_require_attempt(struct http_request *request);
/* Returns {"log_length": stored}, which tells the agent where to continue. */
json_t *uploads_log_length_json(int64_t stored);

/* Replies with an error if the disk has no space for a body of that length. */
void uploads_check_body_space(struct http_request *request, int64_t length);
/*
 * Replies with the error, which says that the disk has no space for the upload.
 *
 * An agent retries a refused upload forever. So if the disk has space for ordinary work, but has
 * had none for this upload for max_space_wait, this ends the attempt with an infrastructure error
 * and calls service_apply_effects(). While the disk is full for everyone, there is no time limit.
 */
void uploads_refuse_no_space(struct http_request *request, struct attempt *attempt,
                             const struct error *error);
