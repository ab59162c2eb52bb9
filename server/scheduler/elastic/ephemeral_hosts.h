/*
 * An ephemeral host is the host of an agent that runs in one allocation of an elastic pool.
 *
 * A cluster node has as many ephemeral hosts as it has ever had allocations at the same time. They
 * are named NODE:1, NODE:2 and so on. A device moves to whichever of them lists it, and so keeps
 * its id, history and admin state. While none lists it, the device is missing and is in no group.
 */
#pragma once

#include "server/scheduler/state/placeholder.h"

/* Returns the node's first host that no allocation is using, or a new one. */
struct host *ephemeral_hosts_admit(struct scheduler *scheduler, struct elastic_pool *pool,
                                   const char *node, struct error *error);
/* Call this when the host's allocation ends. Its remaining attempts are lost, with that reason. */
void ephemeral_hosts_release(struct scheduler *scheduler, struct host *host, const char *reason,
                             struct instant now);

/*
 * Like inventory_sync_apply(), but only for the devices of the pool's kind. If there are none, or
 * more than the pool asked for, it sets host->refusal and dismisses the agent.
 */
void ephemeral_hosts_apply_inventory(struct scheduler *scheduler, struct host *host,
                                     const struct inventory_report *inventory, const char *digest,
                                     struct instant now);
