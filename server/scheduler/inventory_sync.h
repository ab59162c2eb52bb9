/* Within server/scheduler: takes in what an agent says of its devices, and keeps their history. */
#pragma once

#include "server/scheduler/scheduler.h"

/* Makes the host's devices those of an inventory. One that it no longer lists is missing. */
void stocktaking_apply_inventory(struct scheduler *scheduler, struct host *host, const json_t *inventory,
                                 const char *digest);
/* Takes the "health" of a poll, or NULL. */
void stocktaking_apply_health(struct scheduler *scheduler, struct host *host, const json_t *health,
                              struct instant now);
