#include "server/scheduler/runs/jobs.h"

#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/runs/dependencies.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/runs/left_out.h"
#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/verdict/reruns.h"

struct project *jobs_project(struct scheduler *scheduler, const char *name)
{
    struct project *project = map_get(&scheduler->projects, name);
    if (!project) {
        project = mem_alloc(sizeof(*project));
        project->name = mem_strdup(name);
        project->weight = 1;
        map_put(&scheduler->projects, name, project);
    }
    return project;
}

void scheduler_set_weight(struct scheduler *scheduler, const char *project, int64_t weight)
{
    jobs_project(scheduler, project)->weight = weight;
}

void jobs_add_run(struct scheduler *scheduler, struct run *run)
{
    run->project = jobs_project(scheduler, run->spec.project);
    map_put_id(&scheduler->runs, run->id, run);
}

void jobs_add(struct scheduler *scheduler, struct job *job)
{
    vec_push(&job->run->jobs, job);
    job->run->has_empty_shard |= job->presence == TESTS_NONE;
    job->run->open_jobs += job->state != WORK_DONE;
    if (job->expands_late)
        vec_push(&job->run->late_jobs, job);
    map_put_id(&scheduler->jobs, job->id, job);
}

void jobs_free(struct job *job)
{
    free(job->selector);
    free(job->group_key);
    free(job->platform);
    free(job->reason);
    free(job->artifacts);
    strings_free(&job->inputs);
    vec_free(&job->reserved);
    reruns_forget(&job->earlier);
    free(job);
}

static bool is_retired(const struct device *device)
{
    return device_state_admin(device)->kind == ADMIN_RETIRE;
}

/* The self-test asks whether a device works, so it does not wait for a sick one to mend. */
static bool is_hopeless(const struct scheduler *scheduler, const struct job *job)
{
    const struct group *group = job->lane->group;
    bool some_retired = job->group_device_id && is_retired(scheduler_device(scheduler, job->group_device_id));
    for (size_t i = 0; i < group->members.count; i++) {
        const struct device *device = pools_member(group, i);
        if (!is_retired(device) && !(job->suite->builtin && device->health == HEALTH_QUARANTINED) &&
            gangs_size(job->pool, device, job->suite->devices) == job->suite->devices)
            return false;
        some_retired |= is_retired(device) || job->suite->builtin;
    }
    return some_retired;
}

static void expire_if_hopeless(struct scheduler *scheduler, struct job *job, struct instant now)
{
    if (!job->lane || !is_hopeless(scheduler, job))
        return;
    job->hopeless = true;
    heap_remove(&scheduler->expiries, &job->expiry);
    job->expiry.key = now.steady;
    heap_insert(&scheduler->expiries, &job->expiry);
}

void jobs_give_up_on(struct scheduler *scheduler, const struct device *device, struct instant now)
{
    struct vec jobs = {0};
    pools_list_jobs(device, &jobs);
    for (size_t i = 0; i < jobs.count; i++)
        expire_if_hopeless(scheduler, jobs.items[i], now);
    vec_free(&jobs);
}

void jobs_enqueue(struct scheduler *scheduler, struct job *job, struct instant now)
{
    int64_t waited = now.wall > job->queued_at ? now.wall - job->queued_at : 0;
    int64_t wait;
    gates_is_optional(job, &wait);
    job->expiry.key = now.steady + wait - waited;
    job->expiry.tie = job->id;
    heap_insert(&scheduler->expiries, &job->expiry);
    pools_add_job(scheduler, job);
    job->hopeless = false;
    expire_if_hopeless(scheduler, job, now);
}

void jobs_dequeue(struct scheduler *scheduler, struct job *job)
{
    gangs_release(scheduler, job);
    heap_remove(&scheduler->expiries, &job->expiry);
    pools_remove_job(scheduler, job);
}

/* ---- Expansion ---- */

static void place(struct scheduler *scheduler, struct job *job, struct instant now)
{
    job->awaiting_needs = job->group_key && job->suite->needed.count && job->state != WORK_DONE;
    changed_job(scheduler, job);
    if (!job->awaiting_needs && job->state != WORK_DONE)
        jobs_enqueue(scheduler, job, now);
}

static bool is_sibling(const struct job *job, const struct job *before)
{
    return before && job->suite == before->suite && job->shard > before->shard &&
           text_equal(job->group_key, before->group_key) &&
           text_equal(job->platform, before->platform);
}

/* before is the job ahead of the first draft, or NULL. */
static void admit_after(struct scheduler *scheduler, const struct job *before, struct vec *drafts,
                        int64_t queued_at, struct instant now)
{
    for (size_t i = 0; i < drafts->count; i++) {
        struct job *job = drafts->items[i];
        job->id = ++scheduler->last_id;
        job->lead_id = is_sibling(job, before) ? before->lead_id : job->id;
        job->queued_at = queued_at;
        jobs_add(scheduler, job);
        before = job;
    }
    for (size_t i = 0; i < drafts->count; i++)
        place(scheduler, drafts->items[i], now);
    vec_free(drafts);
}

void jobs_admit(struct scheduler *scheduler, struct run *run, struct vec *drafts, struct instant now)
{
    admit_after(scheduler, NULL, drafts, now.wall, now);
    if (!run->retry_of) { /* which leaves out whatever passed */
        json_decref(run->left_out);
        run->left_out = omissions_describe(scheduler, &run->spec, &run->jobs);
        changed_run(scheduler, run);
    }
    gates_review(scheduler, run, NULL, now);
}

void jobs_replace_placeholder(struct scheduler *scheduler, struct job *job, struct vec *drafts,
                              struct instant now)
{
    struct job *first = drafts->items[0];
    vec_remove(drafts, first);
    jobs_dequeue(scheduler, job);
    mem_replace(&job->selector, first->selector);
    mem_replace(&job->group_key, first->group_key);
    mem_replace(&job->platform, first->platform);
    job->group_device_id = first->group_device_id;
    job->device_id = first->device_id;
    jobs_free(first);
    place(scheduler, job, now);
    admit_after(scheduler, job, drafts, job->queued_at, now);
}

/* ---- Endings ---- */

static enum verdict run_verdict(const struct run *run)
{
    enum verdict worst = VERDICT_NONE;
    for (size_t i = 0; i < run->jobs.count; i++) {
        const struct job *job = run->jobs.items[i];
        int64_t wait;
        bool excused = (job->verdict == VERDICT_EXPIRED || job->verdict == VERDICT_BLOCKED) &&
                       gates_is_optional(job, &wait);
        if (!excused && job->verdict > worst)
            worst = job->verdict;
    }
    return worst == VERDICT_NONE ? VERDICT_PASSED : worst;
}

/* Shards split a suite by chance, so one may get only skips. All of a group's must, to be empty. */
static void excuse_empty_shards(struct scheduler *scheduler, const struct job *ended)
{
    struct vec empty = {0};
    bool some_ran = false;
    const struct vec *jobs = &ended->run->jobs;
    for (size_t i = 0; i < jobs->count; i++) {
        struct job *job = jobs->items[i];
        if (job->lead_id != ended->lead_id || job->state != WORK_DONE)
            continue;
        some_ran |= job->presence == TESTS_RAN;
        if (job->presence == TESTS_NONE && job->verdict == VERDICT_EMPTY)
            vec_push(&empty, job);
    }
    for (size_t i = 0; some_ran && i < empty.count; i++) {
        struct job *job = empty.items[i];
        char *reason = mem_printf("%s Other shards ran tests.", job->reason);
        free(job->reason);
        job->reason = reason;
        job->verdict = VERDICT_PASSED;
        changed_job(scheduler, job);
    }
    vec_free(&empty);
}

void jobs_conclude(struct scheduler *scheduler, struct job *job, enum verdict verdict, const char *reason,
                   struct instant now)
{
    if (job->pool)
        jobs_dequeue(scheduler, job);
    move_job(scheduler, job, WORK_DONE);
    job->verdict = verdict;
    mem_replace(&job->reason, reason);

    reruns_forget(&job->earlier);
    struct run *run = job->run;
    run->has_empty_shard |= job->presence == TESTS_NONE && job->suite->shards > 1;
    if (run->has_empty_shard)
        excuse_empty_shards(scheduler, job);
    if (--run->open_jobs) {
        if (job->suite->dependants.count && verdict != VERDICT_CANCELLED)
            gates_review(scheduler, run, job, now);
        return;
    }
    move_run(scheduler, run, WORK_DONE);
    run->verdict = run_verdict(run);
    run->finished_at = instant_not_before(now, run->started_at ? run->started_at : run->created_at);
}

void jobs_expire(struct scheduler *scheduler, struct job *job, struct instant now)
{
    int64_t wait;
    gates_is_optional(job, &wait);
    char *cause = wait_reason_describe(scheduler, job);
    char *reason = job->hopeless ? mem_strdup(cause)
                                 : mem_printf("Gave up after waiting %s. %s",
                                              units_duration(wait).text, cause);
    bool device_is_sick = job->hopeless && job->suite->builtin && job->lane->group->members.count;
    jobs_conclude(scheduler, job, device_is_sick ? VERDICT_INFRA : VERDICT_EXPIRED, reason, now);
    free(reason);
    free(cause);
}

void jobs_cancel_run(struct scheduler *scheduler, struct run *run, const char *reason, struct instant now)
{
    for (size_t i = 0; i < run->jobs.count; i++) {
        struct job *job = run->jobs.items[i];
        const char *own = reason         ? reason
                          : job->attempt ? "Cancelled while it ran."
                                         : "Cancelled while it waited.";
        if (job->attempt)
            attempts_abandon(scheduler, job->attempt, own);
        if (job->state != WORK_DONE)
            jobs_conclude(scheduler, job, VERDICT_CANCELLED, own, now);
    }
}

void scheduler_cancel(struct scheduler *scheduler, struct run *run, struct instant now)
{
    jobs_cancel_run(scheduler, run, NULL, now);
    attempts_dispatch(scheduler, now); /* on devices that were reserved for it */
}
