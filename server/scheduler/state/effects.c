#include "server/scheduler/state/effects.h"

static void add_once(struct vec *list, void *entity, bool *is_listed)
{
    if (!*is_listed)
        vec_push(list, entity);
    *is_listed = true;
}

void effects_save_host(struct scheduler *scheduler, struct host *host)
{
    add_once(&scheduler->effects.hosts, host, &host->changed);
}

void effects_save_device(struct scheduler *scheduler, struct device *device)
{
    add_once(&scheduler->effects.devices, device, &device->changed);
}

void effects_save_run(struct scheduler *scheduler, struct run *run)
{
    add_once(&scheduler->effects.runs, run, &run->changed);
}

void effects_save_job(struct scheduler *scheduler, struct job *job)
{
    if (!job->changed)
        vec_push(&job->run->job_changes, job);
    add_once(&scheduler->effects.jobs, job, &job->changed);
}

void effects_save_attempt(struct scheduler *scheduler, struct attempt *attempt)
{
    add_once(&scheduler->effects.attempts, attempt, &attempt->changed);
}

void effects_add_event(struct scheduler *scheduler, const struct device *device, const char *kind,
                       const char *text)
{
    struct device_event *event = mem_alloc(sizeof(*event));
    *event = (struct device_event){device->id, kind, mem_strdup(text)};
    vec_push(&scheduler->effects.events, event);
}

void effects_notify_agent(struct scheduler *scheduler, struct host *host)
{
    add_once(&scheduler->effects.hosts_to_notify, host, &host->needs_reply);
}
