/*
 * An elastic pool provides devices on demand, from a Slurm cluster.
 *
 * Each pool has a host that is never online, with one placeholder device. A run makes jobs for the
 * placeholder as for any device, and the jobs that wait in its groups are the pool's demand. The
 * real devices that arrive belong to ephemeral hosts (see elastic/ephemeral_hosts.h). They join the
 * placeholder's groups, for any `each`, because Slurm cannot be asked for a particular device.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/* What each allocation of a pool provides. */
struct allocation_spec {
    struct attributes attrs; /* type and platform, and any others that are known */
    int64_t devices;         /* or the number of slots, if the type is host */
    int64_t longest_job;     /* the limit on lifetime_needed() */
    bool one_job;
};

struct elastic_pool {
    char *name;
    struct host *host;                  /* the placeholder's host */
    const struct allocation_spec *spec; /* NULL if the settings do not declare the pool any more */
    char *status;                       /* a sentence for the jobs that wait, or NULL */
};

struct device *placeholder_of_pool(const struct elastic_pool *pool);
bool device_is_placeholder(const struct device *device);
/* Whether the device belongs to a pool and is offline. That is normal, and needs no alert. */
bool placeholder_is_unallocated(const struct device *device);
/* Returns the pool's placeholder for a device of a pool, and the device itself for any other. */
const struct device *placeholder_or_self(const struct device *device);
/* Like selector_matches(), but a pool's device also matches its placeholder's id and host. */
bool placeholder_selector_matches(const struct selector *selector, const struct device *device);
