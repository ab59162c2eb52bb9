/* The one way in which a run is made, whoever asks for it. */
#pragma once

#include "server/api/context.h"

/*
 * Checks the job file, gives it to the scheduler and adds it to the store's batch. Returns the
 * run's id, or 0. Either way the caller then calls server_settle(). key may be NULL.
 */
int64_t submit_run(struct server *server, const struct document *document, const char *key,
                   struct error *error);
