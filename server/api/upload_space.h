/*
 * Refuses uploads for which the disk has no room. An agent sends a refused upload again for ever,
 * so an attempt whose upload stays too large for a disk that has room for other work is ended as an
 * infrastructure error. While the disk is full for everyone, attempts wait without a limit.
 */
#pragma once

#include "server/api/context.h"

/* For http_settings.check_room. */
void upload_space_check_body(struct http_request *request, int64_t length);
/* Answers the request with the error. May close the attempt, and calls server_settle() if so. */
void upload_space_refuse(struct http_request *request, struct attempt *attempt,
                         const struct error *error);
/* For an attempt that has been closed. */
void upload_space_forget(struct server *server, int64_t attempt_id);
