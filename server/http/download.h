/* Answers that are users' files: always attachments, which no browser takes for a page. */
#pragma once

#include "server/http/http.h"

/*
 * Narrows *start and *end to the request's Range, adds the headers, and returns the status to reply
 * with. Returns 0 if it has refused the request, in a message that starts with subject.
 */
unsigned download_choose_range(struct http_request *request, const char *subject, int64_t length,
                               int64_t *start, int64_t *end);

/* Takes fd over. Honours Range and ?offset=. name is what to save it as. */
void download_send(struct http_request *request, int fd, const char *name);
