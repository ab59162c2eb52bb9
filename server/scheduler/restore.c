#include "server/scheduler/restore.h"

#include "server/scheduler/admin_state.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/fleet.h"
#include "server/scheduler/jobs.h"

void farm_restore_host(struct farm *farm, struct host *host, const char *offer)
{
    host->offer = offer ? offers_get(farm, offer) : NULL;
    if (host->offer && !host->node)
        host->offer->host = host;
    fleet_add_host(farm, host);
}

void farm_restore_device(struct farm *farm, struct device *device)
{
    fleet_add_device(farm, device);
    fleet_share_values(farm, device);
}

void farm_restore_run(struct farm *farm, struct run *run)
{
    jobs_add_run(farm, run);
}

void farm_restore_job(struct farm *farm, struct job *job)
{
    jobs_add(farm, job);
}

void farm_restore_attempt(struct farm *farm, struct attempt *attempt, const char *project)
{
    attempt->project = jobs_project(farm, project);
    if (attempt->state == ATTEMPT_WANTED)
        attempt->job = farm_job(farm, attempt->job_id);
    attempts_add(farm, attempt);
}

void farm_restored(struct farm *farm, int64_t last_id, int64_t last_attempt_id, struct instant now)
{
    farm->last_id = last_id;
    farm->last_attempt_id = last_attempt_id;

    struct map_cursor cursor = {0};
    for (struct job *job; (job = map_next(&farm->jobs, &cursor));) {
        if (job->state == WORK_QUEUED && !job->gated)
            jobs_enqueue(farm, job, now);
    }
    for (size_t i = 0; i < farm->hosts.count; i++) {
        struct host *host = farm->hosts.items[i];
        if (host->attempts.count)
            fleet_renew_lease(farm, host, now);
        orders_restore(farm, &host->order, now);
    }
    for (size_t i = 0; i < farm->devices.count; i++)
        orders_restore(farm, &((struct device *)farm->devices.items[i])->order, now);
}
