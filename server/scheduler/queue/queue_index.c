#include "server/scheduler/queue/queue_index.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/state/lifetime.h"
#include "server/scheduler/queue/missing_tools.h"
#include "server/scheduler/queue/round_robin.h"

#define UNUSED_POOLS_KEPT 64

/* ---- Groups ---- */

/* A device that lacks the attribute goes in the group "", so that it does not drop out. */
static void group_keys(const char *each, const json_t *attrs, struct strings *keys)
{
    if (text_equal(each, "kind"))
        strings_take(keys, mem_printf("%s, %s, %s", device_name(attrs),
                                      json_get_text_or(attrs, "driver", "-"),
                                      json_get_text_or(attrs, "platform", "-")));
    else if (!text_equal(each, "one"))
        attribute_values(attrs, text_equal(each, "device") ? "id" : each, keys);
    if (!keys->count)
        strings_add(keys, "");
}

static struct group *get_group(struct pool *pool, const char *key)
{
    struct group *group = map_get(&pool->groups, key);
    if (!group) {
        group = mem_alloc(sizeof(*group));
        group->pool = pool;
        group->key = mem_strdup(key);
        map_put(&pool->groups, key, group);
    }
    return group;
}

struct device *pools_member(const struct group *group, size_t index)
{
    return ((const struct membership *)group->members.items[index])->device;
}

static void free_group(void *entity)
{
    struct group *group = entity;
    for (struct membership *membership; (membership = vec_pop(&group->members));) {
        vec_remove(&membership->device->memberships, membership);
        free(membership);
    }
    for (struct lane *lane; (lane = vec_pop(&group->lanes));) {
        heap_free(&lane->jobs);
        free(lane);
    }
    vec_free(&group->members);
    vec_free(&group->lanes);
    heap_free(&group->free);
    heap_free(&group->lasting);
    free(group->key);
    free(group);
}

static void note_if_ready(struct scheduler *scheduler, struct group *group)
{
    if (!group->ready && group->lanes.count && heap_first(&group->free)) {
        group->ready = true;
        vec_push(&scheduler->ready_groups, group);
    }
}

static void set_member_free(struct scheduler *scheduler, struct membership *membership, bool is_free)
{
    membership->group->activities[membership->activity]--;
    membership->activity = activity_of(membership->device);
    membership->group->activities[membership->activity]++;

    heap_remove(&membership->group->free, &membership->turn);
    heap_remove(&membership->group->lasting, &membership->stay);
    membership->stay.key = -terms_end(membership->device->host);
    membership->turn.key = membership->device->last_attempt_id;
    membership->turn.tie = membership->device->id;
    if (is_free) {
        heap_insert(&membership->group->free, &membership->turn);
        heap_insert(&membership->group->lasting, &membership->stay);
    }
    /* Also when it goes: a job that avoided another device may have no choice now. */
    note_if_ready(scheduler, membership->group);
}

static void join_if_matching(struct scheduler *scheduler, struct pool *pool, struct device *device)
{
    if (!fleet_device_counts(device) || !placeholder_selector_matches(&pool->selector, device))
        return;
    struct strings keys = {0};
    group_keys(pool->each, placeholder_or_self(device)->attrs, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        struct membership *membership = mem_alloc(sizeof(*membership));
        membership->device = device;
        membership->group = get_group(pool, keys.items[i]);
        membership->group->activities[membership->activity]++;
        vec_push(&membership->group->members, membership);
        vec_push(&device->memberships, membership);
        pool->device_count++;
        set_member_free(scheduler, membership, fleet_device_is_free(device));
    }
    strings_free(&keys);
}

/*
 * The group to which a job follows the device, or NULL. It follows through a driver change only: a
 * job for one API or label that moved to another would leave its own untested in a green run. It
 * also follows a stand-in that has learned the attribute which it lacked.
 */
static struct group *group_to_follow(const struct device *device, const struct group *from)
{
    const struct pool *pool = from->pool;
    static const char *const by_driver[] = {"kind", "driver", "cuda", NULL};
    if (text_index(by_driver, pool->each) < 0 && (*from->key || !device || !device->host->pool))
        return NULL;
    for (size_t i = 0; device && i < device->memberships.count; i++) {
        const struct membership *membership = device->memberships.items[i];
        if (membership->group->pool == pool)
            return membership->group;
    }
    return NULL;
}

/* ---- Pools ---- */

static void note_use(struct scheduler *scheduler, struct pool *pool)
{
    heap_remove(&scheduler->unused_pools, &pool->unused);
    if (pool->job_count)
        return;
    pool->unused.key = ++scheduler->pool_uses;
    heap_insert(&scheduler->unused_pools, &pool->unused);
}

struct pool *pools_get(struct scheduler *scheduler, const char *selector, const char *each)
{
    char *key = mem_printf("%s %s", each, selector);
    struct pool *pool = map_get(&scheduler->pools, key);
    if (!pool) {
        struct error ignored;
        pool = mem_alloc(sizeof(*pool));
        pool->key = mem_strdup(key);
        pool->each = mem_strdup(each);
        selector_parse(&pool->selector, selector, &ignored);
        map_put(&scheduler->pools, key, pool);
        for (size_t i = 0; i < scheduler->devices.count; i++)
            join_if_matching(scheduler, pool, scheduler->devices.items[i]);
    }
    free(key);
    note_use(scheduler, pool);
    return pool;
}

static int compare_groups(const void *a, const void *b)
{
    const struct membership *first = (*(struct group *const *)a)->members.items[0];
    const struct membership *second = (*(struct group *const *)b)->members.items[0];
    if (first->device == second->device)
        return strcmp(first->group->key, second->group->key);
    return first->device->id < second->device->id ? -1 : 1;
}

void pools_list_groups(const struct pool *pool, struct vec *groups)
{
    struct map_cursor cursor = {0};
    for (struct group *group; (group = map_next(&pool->groups, &cursor));) {
        if (group->members.count)
            vec_push(groups, group);
    }
    if (groups->count)
        qsort(groups->items, groups->count, sizeof(void *), compare_groups);
}

static void free_pool(void *entity)
{
    struct pool *pool = entity;
    map_free(&pool->groups, free_group);
    vec_free(&pool->unexpanded);
    selector_free(&pool->selector);
    free(pool->mismatch);
    free(pool->each);
    free(pool->key);
    free(pool);
}

void pools_trim(struct scheduler *scheduler)
{
    while (scheduler->unused_pools.nodes.count > UNUSED_POOLS_KEPT && !scheduler->ready_groups.count) {
        struct pool *pool = CONTAINER_OF(heap_first(&scheduler->unused_pools), struct pool, unused);
        heap_remove(&scheduler->unused_pools, &pool->unused);
        free_pool(map_remove(&scheduler->pools, pool->key));
    }
}

void pools_free(struct scheduler *scheduler)
{
    map_free(&scheduler->pools, free_pool);
    heap_free(&scheduler->unused_pools);
    vec_free(&scheduler->ready_groups);
}

/* ---- Jobs ---- */

static struct lane *get_lane(const struct lane *like)
{
    struct group *group = like->group;
    for (size_t i = 0; i < group->lanes.count; i++) {
        struct lane *lane = group->lanes.items[i];
        if (lane->project == like->project && lane->devices == like->devices &&
            lane->avoided == like->avoided && lane->span_class == like->span_class &&
            lane->lacking_tools == like->lacking_tools)
            return lane;
    }
    struct lane *lane = mem_alloc(sizeof(*lane));
    *lane = *like;
    vec_push(&group->lanes, lane);
    return lane;
}

static void join_lane(struct scheduler *scheduler, struct job *job, struct group *group)
{
    if (!text_equal(job->group_key, group->key)) {
        mem_replace(&job->group_key, group->key);
        changed_job(scheduler, job);
    }
    const struct device *faulted = job->faults ? scheduler_device(scheduler, job->device_id) : NULL;
    job->lane = get_lane(&(struct lane){group, job->run->project, job->suite->devices,
                                        faulted ? faulted->host : NULL,
                                        terms_span_class(job->suite), missing_tools_hosts(job)});
    job->turn.key = -job->suite->priority;
    job->turn.tie = job->id;
    heap_insert(&job->lane->jobs, &job->turn);
    note_if_ready(scheduler, group);
}

static void leave_lane(struct job *job)
{
    struct lane *lane = job->lane;
    heap_remove(&lane->jobs, &job->turn);
    job->lane = NULL;
    if (heap_first(&lane->jobs))
        return;
    vec_remove(&lane->group->lanes, lane);
    heap_free(&lane->jobs);
    free(lane);
}

void pools_update_lane(struct scheduler *scheduler, struct job *job)
{
    struct group *group = job->lane->group;
    leave_lane(job);
    join_lane(scheduler, job, group);
}

struct job *pools_first_job(const struct lane *lane)
{
    return CONTAINER_OF(heap_first(&lane->jobs), struct job, turn);
}

void pools_add_job(struct scheduler *scheduler, struct job *job)
{
    struct pool *pool = pools_get(scheduler, job->selector, job->suite->each);
    job->pool = pool;
    pool->job_count++;
    note_use(scheduler, pool);
    if (!job->group_key) {
        vec_push(&pool->unexpanded, job);
        return;
    }
    /* Its group may have moved on while it ran, or waited for its needs. */
    struct group *group = get_group(pool, job->group_key);
    struct group *moved = group_to_follow(scheduler_device(scheduler, job->group_device_id), group);
    join_lane(scheduler, job, moved && !gangs_find_able(group, job->suite->devices) ? moved : group);
}

void pools_remove_job(struct scheduler *scheduler, struct job *job)
{
    if (job->lane) {
        note_if_ready(scheduler, job->lane->group); /* the job behind it may take what it would not */
        leave_lane(job);
    } else {
        vec_remove(&job->pool->unexpanded, job);
    }
    job->pool->job_count--;
    note_use(scheduler, job->pool);
    job->pool = NULL;
}

/* ---- Devices ---- */

void pools_list_jobs(const struct device *device, struct vec *jobs)
{
    for (size_t i = 0; i < device->memberships.count; i++) {
        const struct group *group = ((struct membership *)device->memberships.items[i])->group;
        for (size_t j = 0; j < group->lanes.count; j++) {
            const struct vec *nodes = &((const struct lane *)group->lanes.items[j])->jobs.nodes;
            for (size_t k = 0; k < nodes->count; k++)
                vec_push(jobs, CONTAINER_OF(nodes->items[k], struct job, turn));
        }
    }
}

void pools_place_device(struct scheduler *scheduler, struct device *device)
{
    struct vec left = {0};
    for (struct membership *membership; (membership = vec_pop(&device->memberships));) {
        set_member_free(scheduler, membership, false);
        membership->group->activities[membership->activity]--;
        vec_remove(&membership->group->members, membership);
        membership->group->pool->device_count--;
        vec_push(&left, membership->group);
        free(membership);
    }

    struct map_cursor cursor = {0};
    for (struct pool *pool; (pool = map_next(&scheduler->pools, &cursor));)
        join_if_matching(scheduler, pool, device);

    for (struct group *old; (old = vec_pop(&left));) {
        struct group *new = group_to_follow(device, old);
        for (size_t i = old->lanes.count; new &&new != old &&i-- > 0;) {
            const struct lane *lane = old->lanes.items[i];
            size_t stranded = gangs_find_able(old, lane->devices) ? 0 : lane->jobs.nodes.count;
            while (stranded--) {
                struct job *job = pools_first_job(lane);
                leave_lane(job);
                job->group_device_id = placeholder_or_self(device)->id;
                join_lane(scheduler, job, new);
            }
        }
    }
    vec_free(&left);
    scheduler->fleet_revision++;
}

void pools_set_free(struct scheduler *scheduler, struct device *device, bool is_free)
{
    for (size_t i = 0; i < device->memberships.count; i++)
        set_member_free(scheduler, device->memberships.items[i], is_free);
}
