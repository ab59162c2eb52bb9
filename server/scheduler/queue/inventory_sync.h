/* Applies what an agent reports about its devices, and records the changes in their history. */
#pragma once

#include "server/scheduler/state/entities.h"

/* Updates the host's devices to match the inventory. Those that it does not list become missing. */
void inventory_sync_apply(struct scheduler *scheduler, struct host *host,
                          const struct inventory_report *inventory, const char *digest);
void inventory_sync_apply_health(struct scheduler *scheduler, struct host *host,
                                 const struct sync_poll *poll, struct instant now);
