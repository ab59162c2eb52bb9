#include "server/scheduler/elastic/elastic_pool.h"

#include <stdlib.h>

#include "common/util/text.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/queue/inventory_sync.h"
#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/runs/late_expansion.h"
#include "server/scheduler/state/device_state.h"
#include "server/scheduler/state/lifetime.h"

struct elastic_pool *elastic_pool_get(struct scheduler *scheduler, const char *name)
{
    struct elastic_pool *pool = map_get(&scheduler->pools, name);
    if (!pool) {
        pool = mem_alloc(sizeof(*pool));
        pool->name = mem_strdup(name);
        map_put(&scheduler->pools, name, pool);
    }
    return pool;
}

static void free_pool(void *entity)
{
    struct elastic_pool *pool = entity;
    free(pool->name);
    free(pool->status);
    free(pool);
}

void elastic_pool_free(struct scheduler *scheduler)
{
    map_free(&scheduler->pools, free_pool);
}

/* ---- The placeholder ---- */

/* digest identifies the declared attributes. It and attrs may point into the placeholder. */
static void update_placeholder(struct scheduler *scheduler, const struct elastic_pool *pool,
                               const struct attributes *attrs, int64_t slots, const char *digest)
{
    int64_t revision = pool->host->devices.count ? placeholder_of_pool(pool)->revision : 0;
    struct inventory_report inventory = {0};
    /* The key is stored in the database, so it must not change. */
    struct reported_device *device = inventory_report_add(&inventory, "stand-in");
    device->slots = slots;
    attributes_update(&device->attrs, attrs);
    char *kept = mem_strdup(digest);
    inventory_sync_apply(scheduler, pool->host, &inventory, kept);
    free(kept);
    inventory_report_free(&inventory);

    /* The pool's real devices are in the placeholder's groups, so they move with it. */
    for (size_t i = 0;
         placeholder_of_pool(pool)->revision != revision && i < scheduler->hosts.count; i++) {
        const struct host *host = scheduler->hosts.items[i];
        for (size_t j = 0; host->node && host->pool == pool && j < host->devices.count; j++)
            queue_index_regroup_device(scheduler, host->devices.items[j]);
    }
}

static bool add_host(struct scheduler *scheduler, struct elastic_pool *pool, struct error *error)
{
    char *name = mem_printf("slurm:%s", pool->name);
    if (map_get(&scheduler->hosts_by_name, name))
        error_set(error, ERROR_CONFLICT, "an agent is named '%s' already; rename the pool", name);
    else
        pool->host = scheduler_enroll(scheduler, name, error);
    free(name);
    if (pool->host)
        pool->host->pool = pool;
    return pool->host != NULL;
}

struct elastic_pool *elastic_pool_declare(struct scheduler *scheduler, const char *name,
                                          const struct allocation_spec *spec, struct instant now,
                                          struct error *error)
{
    struct elastic_pool *pool = elastic_pool_get(scheduler, name);
    if (!pool->host && !add_host(scheduler, pool, error))
        return NULL;
    pool->spec = spec;
    struct digest digest = attributes_digest(&spec->attrs);
    bool is_known = text_equal(pool->host->inventory_digest, digest.hex);
    update_placeholder(scheduler, pool, is_known ? &placeholder_of_pool(pool)->attrs : &spec->attrs,
                       spec->devices, digest.hex);
    late_expansion_update(scheduler, now);
    return pool;
}

void elastic_pool_withdraw_undeclared(struct scheduler *scheduler)
{
    struct map_cursor cursor = {0};
    for (const struct elastic_pool *pool; (pool = map_next(&scheduler->pools, &cursor));) {
        if (!pool->spec && pool->host && placeholder_of_pool(pool)->slots)
            update_placeholder(scheduler, pool, &placeholder_of_pool(pool)->attrs, 0,
                               pool->host->inventory_digest);
    }
}

void elastic_pool_set_attributes(struct scheduler *scheduler, struct elastic_pool *pool,
                                 const struct attributes *attrs)
{
    struct attributes shared = {0};
    attributes_update(&shared, attrs);
    attributes_remove(&shared, "uuid");
    attributes_remove(&shared, "pci");
    update_placeholder(scheduler, pool, &shared, pool->spec->devices, pool->host->inventory_digest);
    attributes_free(&shared);
}

/* ---- Demand ---- */

int64_t elastic_pool_demand(const struct elastic_pool *pool)
{
    const struct allocation_spec *spec = pool->spec;
    const struct device *placeholder = placeholder_of_pool(pool);
    int64_t devices = 0;
    for (size_t i = 0; !device_state_admin(placeholder)->kind && i < placeholder->memberships.count;
         i++) {
        const struct group *group = ((struct membership *)placeholder->memberships.items[i])->group;
        for (size_t j = 0; j < group->queues.count; j++) {
            const struct job_queue *queue = group->queues.items[j];
            if (gangs_size(group->selection, placeholder, queue->devices) == queue->devices &&
                lifetime_needed(queue_index_first_job(queue)->suite) <= spec->longest_job)
                devices += (int64_t)queue->jobs.nodes.count *
                           (spec->one_job ? spec->devices : queue->devices);
        }
    }
    return (devices + spec->devices - 1) / spec->devices;
}
