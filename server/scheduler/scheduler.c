/* The scheduler's lifetime, lookups and deadlines. */
#include "server/scheduler/scheduler.h"

#include <stdlib.h>

#include "server/scheduler/admin_state.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/fleet.h"
#include "server/scheduler/jobs.h"
#include "server/scheduler/missing_tools.h"
#include "server/scheduler/queue_index.h"
#include "server/scheduler/shard_overlap.h"
#include "server/scheduler/verdict_task.h"

struct farm *farm_open(int64_t lease, const struct digest *secret)
{
    struct farm *farm = mem_alloc(sizeof(*farm));
    farm->lease = lease;
    farm->secret = *secret;
    return farm;
}

static void free_attempt(void *entity)
{
    struct attempt *attempt = entity;
    vec_free(&attempt->companions);
    free(attempt->reason);
    free(attempt->outcome);
    free(attempt);
}

void farm_release_run(void *entity)
{
    struct run *run = entity;
    if (run->references-- > 0)
        return;
    for (struct job *job; (job = vec_pop(&run->jobs));)
        jobs_free(job);
    vec_free(&run->jobs);
    vec_free(&run->late_jobs);
    shard_overlap_free(run);
    missing_tools_free(run);
    run_spec_free(&run->spec);
    json_decref(run->left_out);
    json_decref(run->git_commits);
    vec_free(&run->job_changes);
    free(run);
}

static void free_project(void *entity)
{
    free(((struct project *)entity)->name);
    free(entity);
}

static void free_fleet(struct farm *farm)
{
    for (struct device *device; (device = vec_pop(&farm->devices));) {
        free(device->key);
        free(device->health_reason);
        free(device->order.note);
        free(device->order.by);
        json_decref(device->aliases);
        json_decref(device->attrs);
        json_decref(device->readings);
        vec_free(&device->memberships);
        free(device);
    }
    for (struct host *host; (host = vec_pop(&farm->hosts));) {
        free(host->name);
        free(host->inventory_digest);
        free(host->start);
        free(host->node);
        free(host->refusal);
        free(host->order.note);
        free(host->order.by);
        json_decref(host->problems);
        strings_free(&host->replaced_starts);
        vec_free(&host->devices);
        vec_free(&host->attempts);
        free(host);
    }
    vec_free(&farm->devices);
    vec_free(&farm->hosts);
    map_free(&farm->hosts_by_name, NULL);
}

void farm_close(struct farm *farm)
{
    farm_clear_effects(farm);
    pools_free(farm);
    free_fleet(farm);
    offers_free(farm);
    map_free(&farm->attempts, free_attempt);
    map_free(&farm->jobs, NULL);
    map_free(&farm->runs, farm_release_run);
    map_free(&farm->projects, free_project);
    heap_free(&farm->leases);
    heap_free(&farm->expiries);
    heap_free(&farm->holds);
    vec_free(&farm->reservers);
    free(farm);
}

void farm_clear_effects(struct farm *farm)
{
    struct farm_effects *effects = &farm->effects;
    for (struct host *host; (host = vec_pop(&effects->hosts));)
        host->changed = false;
    for (struct device *device; (device = vec_pop(&effects->devices));)
        device->changed = false;
    for (struct job *job; (job = vec_pop(&effects->jobs));)
        job->changed = false;
    for (struct attempt *attempt; (attempt = vec_pop(&effects->attempts));) {
        attempt->changed = false;
        if (attempt->state == ATTEMPT_CLOSED)
            free_attempt(attempt);
    }
    for (struct device_event *event; (event = vec_pop(&effects->events));) {
        free(event->text);
        free(event);
    }
    for (struct run *run; (run = vec_pop(&effects->runs));) {
        run->changed = false;
        if (run->state != WORK_DONE)
            continue;
        for (size_t i = 0; i < run->jobs.count; i++)
            map_remove_id(&farm->jobs, ((struct job *)run->jobs.items[i])->id);
        farm_release_run(map_remove_id(&farm->runs, run->id));
    }

    struct vec *lists[] = {&effects->hosts,    &effects->devices, &effects->runs, &effects->jobs,
                           &effects->attempts, &effects->events,  &effects->news};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        vec_free(lists[i]);
    pools_trim(farm);
}

static void *by_position(const struct vec *vec, int64_t id)
{
    return id >= 1 && id <= (int64_t)vec->count ? vec->items[id - 1] : NULL;
}

struct host *farm_host(const struct farm *farm, int64_t id)
{
    return by_position(&farm->hosts, id);
}

struct device *farm_device(const struct farm *farm, int64_t id)
{
    return by_position(&farm->devices, id);
}

struct run *farm_run(const struct farm *farm, int64_t id)
{
    return map_get_id(&farm->runs, id);
}

struct job *farm_job(const struct farm *farm, int64_t id)
{
    return map_get_id(&farm->jobs, id);
}

struct attempt *farm_attempt(const struct farm *farm, int64_t id)
{
    return map_get_id(&farm->attempts, id);
}

static int64_t first_deadline(const struct heap *heap)
{
    const struct heap_node *node = heap_first(heap);
    return node ? node->key : INT64_MAX;
}

int64_t farm_next_deadline(const struct farm *farm)
{
    const struct heap *heaps[] = {&farm->leases, &farm->holds, &farm->expiries};
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < ARRAY_SIZE(heaps); i++)
        next = first_deadline(heaps[i]) < next ? first_deadline(heaps[i]) : next;
    return next;
}

void farm_tick(struct farm *farm, struct instant now)
{
    while (first_deadline(&farm->leases) <= now.steady)
        fleet_expire_lease(farm, CONTAINER_OF(heap_first(&farm->leases), struct host, lease), now);
    while (first_deadline(&farm->holds) <= now.steady)
        orders_end_hold(farm, CONTAINER_OF(heap_first(&farm->holds), struct order, end), now);
    attempts_dispatch(farm, now);
    while (first_deadline(&farm->expiries) <= now.steady)
        jobs_expire(farm, CONTAINER_OF(heap_first(&farm->expiries), struct job, expiry), now);
    attempts_dispatch(farm, now); /* on devices that were reserved for those */
}
