#include "server/scheduler/queue/round_robin.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/state/lifetime.h"
#include "server/scheduler/queue/missing_tools.h"

/* Only the top of a group's heap is looked at. Every idle device rises there in time. */
#define CANDIDATE_LIMIT 15

static uint32_t task_of(const struct job *job)
{
    char *name =
        mem_printf("%s\n%s\n%" PRId64, job->run->spec.project, job->suite->name, job->shard);
    uint32_t task = map_stable_hash(name, strlen(name));
    free(name);
    return task;
}

/* The device's last attempt at the task; 0 if it remembers none. */
static int64_t last_turn(const struct device *device, uint32_t task)
{
    for (size_t i = 0; i < ARRAY_SIZE(device->turns); i++) {
        if (device->turns[i].task == task)
            return device->turns[i].attempt_id;
    }
    return 0;
}

static bool suits_better(const struct membership *a, const struct membership *b,
                         const struct job *job, uint32_t task)
{
    if (job->suite->devices > 1 && gangs_wait(job, a->device) != gangs_wait(job, b->device))
        return gangs_wait(job, a->device) < gangs_wait(job, b->device);
    /* Where it must stay on the host of its lab fault, it can still change device. */
    if (job->faults && (a->device->id == job->device_id || b->device->id == job->device_id))
        return b->device->id == job->device_id;
    if (a->device->busy != b->device->busy) /* hosts, which have several slots */
        return a->device->busy < b->device->busy;
    int64_t turn_a = last_turn(a->device, task);
    int64_t turn_b = last_turn(b->device, task);
    return turn_a != turn_b ? turn_a < turn_b : heap_before(&a->turn, &b->turn);
}

static bool is_among(const struct map *hosts, const struct host *host)
{
    return hosts && map_get_id(hosts, host->id);
}

bool turns_has_other_host(const struct scheduler *scheduler, const struct job *job, const struct group *group,
                          const struct host *excluded)
{
    const struct map *lacking = missing_tools_hosts(job);
    for (size_t i = 0; i < group->members.count; i++) {
        const struct device *other = pools_member(group, i);
        if (other->host != excluded && !is_among(lacking, other->host) &&
            fleet_device_is_working(other) && terms_allow(scheduler, other->host, job) &&
            gangs_size(group->pool, other, job->suite->devices) == job->suite->devices)
            return true;
    }
    return false;
}

static bool is_avoided(const struct scheduler *scheduler, const struct job *job, const struct device *device)
{
    const struct lane *lane = job->lane;
    return (device->host == lane->avoided || is_among(lane->lacking_tools, device->host)) &&
           turns_has_other_host(scheduler, job, lane->group, device->host);
}

bool turns_accepts(const struct scheduler *scheduler, const struct job *job, struct device *device)
{
    return terms_allow(scheduler, device->host, job) && !is_avoided(scheduler, job, device) &&
           (job->suite->devices == 1 || gangs_wait(job, device) >= 0);
}

struct device *turns_choose(const struct scheduler *scheduler, const struct job *job)
{
    const struct group *group = job->lane->group;
    const struct heap_node *first = heap_first(&group->lasting);
    struct device *lasting = first ? CONTAINER_OF(first, struct membership, stay)->device : NULL;
    if (!lasting || !terms_allow(scheduler, lasting->host, job))
        return NULL;

    const struct vec *nodes = &group->free.nodes;
    uint32_t task = task_of(job);
    const struct membership *best = NULL;
    for (size_t i = 0; i < nodes->count && (!best || i < CANDIDATE_LIMIT); i++) {
        if (i == CANDIDATE_LIMIT && turns_accepts(scheduler, job, lasting))
            return lasting;
        const struct membership *other = CONTAINER_OF(nodes->items[i], struct membership, turn);
        if (turns_accepts(scheduler, job, other->device) &&
            (!best || suits_better(other, best, job, task)))
            best = other;
    }
    return best ? best->device : NULL;
}

void turns_record(const struct job *job, struct device *device)
{
    uint32_t task = task_of(job);
    struct turn *slot = &device->turns[0];
    for (size_t i = 1; i < ARRAY_SIZE(device->turns) && slot->task != task; i++) {
        if (device->turns[i].task == task || device->turns[i].attempt_id < slot->attempt_id)
            slot = &device->turns[i];
    }
    *slot = (struct turn){task, device->last_attempt_id};
}
