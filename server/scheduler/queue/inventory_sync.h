/* Applies an agent's inventory to its host's devices, and records the changes in their history. */
#pragma once

#include "server/scheduler/state/entities.h"

/* Updates the host's devices to match the inventory. Those that it does not list become missing. */
void inventory_sync_apply(struct scheduler *scheduler, struct host *host,
                          const struct inventory_report *inventory, const char *digest);
