/* Sends users' files as attachments, so that a browser never renders them as pages. */
#pragma once

#include "server/http/http.h"

/*
 * Narrows *start and *end to the request's Range, adds the range headers, and returns the status to
 * reply with. If the range cannot be satisfied, replies 416 with a message that starts with
 * subject, and returns 0.
 */
unsigned download_choose_range(struct http_request *request, const char *subject, int64_t length,
                               int64_t *start, int64_t *end);

/* Sends a file under the given name, honouring Range and ?offset=. Takes ownership of fd. */
void download_send(struct http_request *request, int fd, const char *name);
