/*
 * Within server/scheduler: the hosts of agents that come for an offer, each in one allocation.
 *
 * A node has as many as it has had allocations at once: NODE:1, NODE:2 and so on. A device moves to
 * whichever of them lists it, and so keeps its id, history and orders. While none does, it is
 * missing, which for a guest's device means only that it is in no group.
 */
#pragma once

#include "server/scheduler/elastic/elastic_pool.h"

/* The first host of the node that no allocation has. */
struct host *ephemeral_hosts_admit(struct scheduler *scheduler, struct elastic_pool *offer, const char *node,
                          struct error *error);
/* Its allocation is over. An attempt that it still has is lost, for that reason. */
void ephemeral_hosts_release(struct scheduler *scheduler, struct host *host, const char *reason, struct instant now);

/*
 * As stocktaking_apply_inventory(), for the devices of the offer's kind alone. If there is none, or
 * more than were asked for, it sets host->refusal and dismisses the agent.
 */
void ephemeral_hosts_apply_inventory(struct scheduler *scheduler, struct host *host, const json_t *inventory,
                            const char *digest, struct instant now);
