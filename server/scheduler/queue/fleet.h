/* The list of hosts and devices, their leases, and the updates that keep the index current. */
#pragma once

#include "server/scheduler/state/entities.h"

/* These take ownership. The id must be the next in sequence. */
void fleet_add_host(struct scheduler *scheduler, struct host *host);
void fleet_add_device(struct scheduler *scheduler, struct device *device);
/* Returns the host with that name, new or known. Fails while another agent is connected as it. */
struct host *scheduler_enroll(struct scheduler *scheduler, const char *name, struct error *error);
/* Returns NULL if the host has no device with that key. */
struct device *fleet_find_device(const struct host *host, const char *key);

/* Call these after any change that can affect device_state_is_free(), to update the index. */
void fleet_refresh_device(struct scheduler *scheduler, struct device *device);
void fleet_refresh_host(struct scheduler *scheduler, struct host *host);

/* Asks the agent to poll again, and gives the device no job until that poll reports its health. */
void fleet_await_health(struct scheduler *scheduler, struct device *device);
/* Tells the agent to finish its jobs and stop. */
void fleet_dismiss_agent(struct scheduler *scheduler, struct host *host);
/* The host gets no new jobs, but keeps its attempts. */
void fleet_set_offline(struct scheduler *scheduler, struct host *host);
void fleet_renew_lease(struct scheduler *scheduler, struct host *host, struct instant now);
