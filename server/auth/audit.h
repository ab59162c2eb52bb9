/*
 * The audit log records who changed what. A request's entry is written in the same transaction as
 * its change, so the disk never has one without the other.
 *
 * service_apply_effects() and service_reply_when_saved() add a default entry. A handler calls
 * audit_record() to give more detail, or if it applies effects from a later callback.
 *
 * A request makes at most one entry. Reads, agents' requests and anonymous requests make none.
 */
#pragma once

#include "server/db/store.h"
#include "server/http/http.h"

/* Call this before the batch is committed. project may be NULL. The detail must hold no secret. */
void audit_record(struct store *store, struct http_request *request, const char *project,
                  const char *detail_format, ...) PRINTF_LIKE(4);
/* Adds an entry without a detail, if the current batch has any writes. */
void audit_record_default(struct store *store, struct http_request *request);
