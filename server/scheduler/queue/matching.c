#include "server/scheduler/queue/matching.h"

#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/round_robin.h"

#define TURN 1000000

/* The project that holds the fewest devices for its weight goes first, then priority, turn and age.
 */
static bool goes_before(const struct job *a, const struct job *b)
{
    int64_t held_a = a->run->project->devices_in_use * b->run->project->weight;
    int64_t held_b = b->run->project->devices_in_use * a->run->project->weight;
    int64_t service_a = a->run->project->service;
    int64_t service_b = b->run->project->service;
    if (held_a != held_b)
        return held_a < held_b;
    if (a->suite->priority == b->suite->priority && service_a != service_b)
        return service_a < service_b;
    return heap_before(&a->turn, &b->turn);
}

/* Looks in all the device's groups for a job that goes before the one given. */
static struct job *best_job_for(const struct scheduler *scheduler, struct device *device, struct job *best)
{
    for (size_t i = 0; i < device->memberships.count; i++) {
        const struct group *group = ((struct membership *)device->memberships.items[i])->group;
        for (size_t j = 0; j < group->lanes.count; j++) {
            struct job *job = pools_first_job(group->lanes.items[j]);
            if (goes_before(job, best) && turns_accepts(scheduler, job, device))
                best = job;
        }
    }
    return best;
}

/* The same over all that taking the device uses up: on a serial host, its other devices too. */
static struct job *best_claim_on(const struct scheduler *scheduler, struct device *device, struct job *best)
{
    const struct host *host = device->host;
    if (!host->serial || device_is_host(device->attrs))
        return best_job_for(scheduler, device, best);
    for (size_t i = 0; i < host->devices.count; i++) {
        struct device *other = host->devices.items[i];
        if (!device_is_host(other->attrs) && fleet_device_is_free(other))
            best = best_job_for(scheduler, other, best);
    }
    return best;
}

static bool match_in(const struct scheduler *scheduler, const struct group *group, struct job **job,
                     struct device **device)
{
    *device = NULL;
    for (size_t i = 0; !*device && i < group->lanes.count; i++) {
        *job = pools_first_job(group->lanes.items[i]);
        *device = turns_choose(scheduler, *job);
    }
    /* A job yields to any with a better claim on the device that it would take. */
    for (struct job *claimant;
         *device && (claimant = best_claim_on(scheduler, *device, *job)) != *job;) {
        *job = claimant;
        *device = turns_choose(scheduler, *job);
    }
    return *device != NULL;
}

bool matching_next(struct scheduler *scheduler, struct job **job, struct device **device)
{
    while (scheduler->ready_groups.count) {
        struct group *group = scheduler->ready_groups.items[scheduler->ready_groups.count - 1];
        if (heap_first(&group->free) && match_in(scheduler, group, job, device))
            return true;
        group->ready = false;
        vec_pop(&scheduler->ready_groups);
    }
    return false;
}

void matching_charge(struct scheduler *scheduler, struct project *project)
{
    if (project->service > scheduler->service_clock)
        scheduler->service_clock = project->service;
    project->service = scheduler->service_clock + TURN / project->weight;
}
