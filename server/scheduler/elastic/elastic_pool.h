/*
 * Within server/scheduler: devices that can be had on request, as from a pool of a Slurm cluster.
 *
 * An offer has a host that is never online, with one device: its stand-in. That counts when a run
 * expands, and the jobs that wait in its groups are the demand. The cards that then come
 * (ephemeral_hosts.h) join the stand-in's groups, whatever `each` is, since nobody can ask for one
 * of them. The stand-in starts as it was declared, and becomes like the card that came last.
 */
#pragma once

#include "server/scheduler/scheduler.h"

/* What each allocation brings. */
struct allocation_spec {
    json_t *attrs;   /* type and platform, and any others that are known */
    int64_t devices; /* or slots, of the type host */
    int64_t span;    /* of the longest job that it can take; see lifetime.h */
    bool one_job;
};

struct elastic_pool {
    char *name;
    struct host *host;
    const struct allocation_spec *terms; /* NULL if it is no longer declared */
    char *status;                    /* a sentence for the jobs that wait, or NULL */
};

/* Makes one that is not declared, if there is none. */
struct elastic_pool *elastic_pool_get(struct scheduler *scheduler, const char *name);
/* terms must last as long as it is used. What was learned is kept unless they have changed. */
struct elastic_pool *elastic_pool_declare(struct scheduler *scheduler, const char *name, const struct allocation_spec *terms,
                             struct instant now, struct error *error);
/* Runs stop counting those that an earlier start of the server declared and this one has not. */
void elastic_pool_withdraw_undeclared(struct scheduler *scheduler);
void elastic_pool_free(struct scheduler *scheduler);

struct device *placeholder_of_pool(const struct elastic_pool *offer);
bool placeholder_is_device(const struct device *device);
/* It is a pool's and offline, as those mostly are, which is nothing to tell an operator of. */
bool placeholder_is_unallocated(const struct device *device);
/* The stand-in of a guest's device; any other is its own. */
const struct device *placeholder_or_self(const struct device *device);
/* As selector_matches_json(), but a guest's device also answers to its stand-in's id and host. */
bool placeholder_selector_matches(const struct selector *selector, const struct device *device);

/* Makes the stand-in like a device with these attributes. */
void elastic_pool_learn(struct scheduler *scheduler, struct elastic_pool *offer, const json_t *attrs);

/* How many allocations the waiting jobs could use. It reads lanes, and no job behind the first. */
int64_t elastic_pool_demand(const struct elastic_pool *offer);
