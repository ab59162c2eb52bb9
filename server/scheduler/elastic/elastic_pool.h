/*
 * Declares elastic pools, maintains their placeholder devices, and measures their demand.
 * state/placeholder.h explains the model. A placeholder starts with the declared attributes, and
 * then takes those of the real device that arrived last.
 */
#pragma once

#include "server/scheduler/state/placeholder.h"

/* Returns the pool with that name. If there is none, creates one that is not declared. */
struct elastic_pool *elastic_pool_get(struct scheduler *scheduler, const char *name);
/*
 * The pool borrows spec. The placeholder keeps the attributes that it learned from real devices,
 * unless the declared ones have changed.
 */
struct elastic_pool *elastic_pool_declare(struct scheduler *scheduler, const char *name,
                                          const struct allocation_spec *spec, struct instant now,
                                          struct error *error);
/* Stops new runs from making jobs for pools that are stored but are not in the current settings. */
void elastic_pool_withdraw_undeclared(struct scheduler *scheduler);
/* Frees all pools. */
void elastic_pool_free(struct scheduler *scheduler);

/* Gives the placeholder a real device's attributes, except those that identify one card. */
void elastic_pool_set_attributes(struct scheduler *scheduler, struct elastic_pool *pool,
                                 const struct attributes *attrs);

/* How many allocations the waiting jobs could use. It examines only the first job of each queue. */
int64_t elastic_pool_demand(const struct elastic_pool *pool);
