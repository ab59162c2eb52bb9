/*
 * Who changed what. A request's entry joins the batch that holds its change, so neither is on disk
 * without the other. server_settle() and server_reply_when_saved() see to that; a handler need only
 * speak up to say more, or if it settles after its own call has returned.
 *
 * A request makes one entry at most. Reads, agents' reports and callers with no token make none.
 */
#pragma once

#include "server/api/context.h"

/* Call it before the batch is committed. project may be NULL. Never give it a secret. */
void audit_record(struct http_request *request, const char *project, const char *detail_format, ...)
    PRINTF_LIKE(3);
/* Makes a plain entry if the batch holds a change. */
void audit_cover(struct http_request *request);
