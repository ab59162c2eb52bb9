/* The two places where a project's secrets meet its runs. */
#pragma once

#include "server/api/context.h"

/* Fails if a suite names a secret that its project lacks. */
bool secrets_check(const struct server *server, const struct run_spec *spec, struct error *error);
/* Adds "secrets" and "git_credential" to an assignment that is about to be sent. */
void secrets_add_to_assignment(const struct server *server, json_t *assignment);

/* A request's body, or NULL after an answer that, unlike a parser's message, quotes none of it. */
json_t *secrets_read_body(struct http_request *request);
