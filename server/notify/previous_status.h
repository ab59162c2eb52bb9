/*
 * A forge shows only the last status of a commit, and a cancelled run says nothing about that
 * commit. So just before a cancelled run's status is sent, it is replaced by the status of another
 * run of the same commit, if there is one. The stored message is not changed, so the lookup is
 * repeated after a restart.
 */
#pragma once

#include "server/db/store.h"

/* Marks the status of a cancelled run as needing the lookup. */
void previous_status_request(json_t *status, const struct run *run);
/* Returns true if the status is ready to send. Otherwise a lookup is running, so call it again. */
bool previous_status_resolve(struct store *store, const char *server_url, const char *project,
                             json_t *status);
