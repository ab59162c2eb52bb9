#include "server/scheduler/queue/gangs.h"

#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/state/lifetime.h"

static bool is_in_pool(const struct device *device, const struct pool *pool)
{
    for (size_t i = 0; i < device->memberships.count; i++) {
        if (((const struct membership *)device->memberships.items[i])->group->pool == pool)
            return true;
    }
    return false;
}

static bool is_companion(const struct pool *pool, const struct device *device,
                         const struct device *other)
{
    static const char *const kind[] = {"type", "model", "driver"};
    for (size_t i = 0; i < ARRAY_SIZE(kind); i++) {
        const json_t *own = json_object_get(device->attrs, kind[i]);
        const json_t *others = json_object_get(other->attrs, kind[i]);
        if ((own || others) && !json_equal(own, others))
            return false;
    }
    return other != device && device_state_admin(other)->kind != ADMIN_RETIRE &&
           is_in_pool(other, pool);
}

int64_t gangs_size(const struct pool *pool, const struct device *device, int64_t limit)
{
    if (placeholder_is_device(device) && !device_is_host(device->attrs))
        return device->slots < limit ? device->slots : limit;
    int64_t size = 1;
    for (size_t i = 0; size < limit && i < device->host->devices.count; i++)
        size += is_companion(pool, device, device->host->devices.items[i]);
    return size;
}

struct device *gangs_find_able(const struct group *group, int64_t size)
{
    for (size_t i = 0; i < group->members.count; i++) {
        if (gangs_size(group->pool, pools_member(group, i), size) == size)
            return pools_member(group, i);
    }
    return NULL;
}

/* Takes free companions first. Returns how many of the gang are not free. */
static int64_t gather(const struct job *job, struct device *device, struct vec *gang)
{
    const struct vec *neighbours = &device->host->devices;
    int64_t waits = 0;
    vec_push(gang, device);
    for (int ready = 1; ready >= 0; ready--) {
        for (size_t i = 0; i < neighbours->count && (int64_t)gang->count < job->suite->devices;
             i++) {
            struct device *other = neighbours->items[i];
            if (fleet_device_is_ready(other) == ready && fleet_device_is_working(other) &&
                (!other->reserved_for || other->reserved_for == job) &&
                is_companion(job->pool, device, other)) {
                vec_push(gang, other);
                waits += !ready;
            }
        }
    }
    return waits;
}

int64_t gangs_wait(const struct job *job, struct device *device)
{
    struct vec gang = {0};
    int64_t waits = gather(job, device, &gang);
    bool possible = (int64_t)gang.count == job->suite->devices && !(waits && job->reserved.count);
    vec_free(&gang);
    return possible ? waits : -1;
}

static void mark(struct scheduler *scheduler, const struct vec *gang, struct job *job)
{
    for (size_t i = 0; i < gang->count; i++)
        ((struct device *)gang->items[i])->reserved_for = job;
    fleet_refresh_host(scheduler, ((struct device *)gang->items[0])->host);
}

void gangs_release(struct scheduler *scheduler, struct job *job)
{
    if (!job->reserved.count)
        return;
    mark(scheduler, &job->reserved, NULL);
    vec_free(&job->reserved);
    vec_remove(&scheduler->reservers, job);
}

void gangs_reserve(struct scheduler *scheduler, struct job *job, struct device *device)
{
    gangs_release(scheduler, job);
    gather(job, device, &job->reserved);
    mark(scheduler, &job->reserved, job);
    vec_push(&scheduler->reservers, job);
}

static bool is_member(const struct group *group, const struct device *device)
{
    for (size_t i = 0; i < device->memberships.count; i++) {
        if (((const struct membership *)device->memberships.items[i])->group == group)
            return true;
    }
    return false;
}

struct job *gangs_find_ready(struct scheduler *scheduler)
{
    for (size_t i = scheduler->reservers.count; i-- > 0;) {
        struct job *job = scheduler->reservers.items[i];
        const struct device *first = job->reserved.items[0];
        bool holds = is_member(job->lane->group, first) && terms_allow(scheduler, first->host, job);
        bool ready = true;
        for (size_t j = 0; j < job->reserved.count; j++) {
            const struct device *device = job->reserved.items[j];
            holds &=
                fleet_device_is_working(device) && (!j || is_companion(job->pool, first, device));
            ready &= fleet_device_is_ready(device);
        }
        if (!holds)
            gangs_release(scheduler, job);
        else if (ready)
            return job;
    }
    return NULL;
}
