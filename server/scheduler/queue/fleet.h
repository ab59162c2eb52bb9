/* Within server/scheduler: hosts, their devices and their leases. */
#pragma once

#include "server/scheduler/scheduler.h"

void fleet_add_host(struct scheduler *scheduler, struct host *host);
void fleet_add_device(struct scheduler *scheduler, struct device *device);
/* Saves memory once a device has new attrs, whose values must then never be changed in place. */
void fleet_share_values(const struct scheduler *scheduler, const struct device *device);
struct device *fleet_find_device(const struct host *host, const char *key);

/* When a run expands. */
bool fleet_device_counts(const struct device *device);
/* In service, although it may be in use. */
bool fleet_device_is_working(const struct device *device);
/* It could start a job now; and it is not reserved for one. */
bool fleet_device_is_ready(const struct device *device);
bool fleet_device_is_free(const struct device *device);
/* Gives it no job before the agent's next poll, which is asked for. */
void fleet_await_health(struct scheduler *scheduler, struct device *device);
/* Tells the index after a change in the use of one device, or of anything on a host. */
void fleet_refresh_device(struct scheduler *scheduler, struct device *device);
void fleet_refresh_host(struct scheduler *scheduler, struct host *host);

void fleet_renew_lease(struct scheduler *scheduler, struct host *host, struct instant now);
void fleet_expire_lease(struct scheduler *scheduler, struct host *host, struct instant now);
