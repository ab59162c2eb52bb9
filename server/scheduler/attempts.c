#include "server/scheduler/attempts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/scheduler/admin_state.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/runs/git_commits.h"
#include "server/scheduler/runs/jobs.h"
#include "server/scheduler/state/lifetime.h"
#include "server/scheduler/queue/matching.h"
#include "server/scheduler/queue/missing_tools.h"
#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/verdict/reruns.h"
#include "server/scheduler/queue/round_robin.h"
#include "server/scheduler/verdict/shard_overlap.h"
#include "server/scheduler/verdict/verdict.h"
#include "server/scheduler/verdict_task.h"

static size_t device_count(const struct attempt *attempt)
{
    return 1 + attempt->companions.count;
}

static struct device *device_at(const struct attempt *attempt, size_t index)
{
    return index ? attempt->companions.items[index - 1] : attempt->device;
}

/* change is 1 or -1. */
static void book(struct scheduler *scheduler, const struct attempt *attempt, int change)
{
    for (size_t i = 0; i < device_count(attempt); i++) {
        attempt->project->devices_in_use += change;
        device_at(attempt, i)->busy += change;
        fleet_refresh_device(scheduler, device_at(attempt, i));
    }
}

void attempts_add(struct scheduler *scheduler, struct attempt *attempt)
{
    if (attempt->job)
        attempt->job->attempt = attempt;
    map_put_id(&scheduler->attempts, attempt->id, attempt);
    vec_push(&attempt->device->host->attempts, attempt);
    book(scheduler, attempt, 1);
}

static struct digest token_for(const struct scheduler *scheduler, int64_t attempt_id)
{
    char *seed = mem_printf("%s %" PRId64, scheduler->secret.hex, attempt_id);
    struct digest token = digest_of(seed, strlen(seed));
    free(seed);
    return token;
}

/* Takes companions over. */
static void grant(struct scheduler *scheduler, struct job *job, struct device *device, struct vec companions,
                  struct instant now)
{
    changed_job(scheduler, job);
    mem_replace(&job->reason, NULL);
    job->device_id = device->id;
    job->group_device_id = placeholder_or_self(device)->id;
    job->attempts++;
    if (job->run->state == WORK_QUEUED) {
        move_run(scheduler, job->run, WORK_RUNNING);
        job->run->started_at = instant_not_before(now, job->run->created_at);
    }

    device->last_attempt_id = ++scheduler->last_attempt_id;
    turns_record(job, device);
    struct attempt *attempt = mem_alloc(sizeof(*attempt));
    *attempt = (struct attempt){
        .id = device->last_attempt_id,
        .job_id = job->id,
        .number = job->attempts,
        .token = token_for(scheduler, device->last_attempt_id),
        .device = device,
        .device_revision = device->revision,
        .companions = companions,
        .started_at = instant_not_before(now, job->queued_at),
        .job = job,
        .project = job->run->project,
    };
    attempts_add(scheduler, attempt);
    terms_note_grant(scheduler, device->host);
    changed_attempt(scheduler, attempt);
    changed_desired_state(scheduler, device->host);
}

static void start(struct scheduler *scheduler, struct job *job, struct device *device, struct instant now)
{
    struct vec companions = {0};
    for (size_t i = 1; i < job->reserved.count; i++)
        vec_push(&companions, job->reserved.items[i]);
    jobs_dequeue(scheduler, job);
    move_job(scheduler, job, WORK_RUNNING);
    matching_charge(scheduler, job->run->project);
    grant(scheduler, job, device, companions, now);
}

void attempts_dispatch(struct scheduler *scheduler, struct instant now)
{
    scheduler->dispatched_at = now.steady;
    for (;;) {
        struct job *job = gangs_find_ready(scheduler);
        struct device *device;
        if (job)
            start(scheduler, job, job->reserved.items[0], now);
        else if (!matching_next(scheduler, &job, &device))
            return;
        else if (job->suite->devices > 1)
            gangs_reserve(scheduler, job, device);
        else
            start(scheduler, job, device, now);
    }
}

static void part_from_job(struct attempt *attempt, enum verdict verdict, const char *reason)
{
    attempt->verdict = verdict;
    mem_replace(&attempt->reason, reason);
    attempt->job->attempt = NULL;
    attempt->job = NULL;
}

void attempts_abandon(struct scheduler *scheduler, struct attempt *attempt, const char *reason)
{
    move_attempt(scheduler, attempt, ATTEMPT_ABANDONED);
    part_from_job(attempt, VERDICT_CANCELLED, reason);
    changed_desired_state(scheduler, attempt->device->host);
}

static void close_attempt(struct scheduler *scheduler, struct attempt *attempt, struct instant now)
{
    move_attempt(scheduler, attempt, ATTEMPT_CLOSED);
    attempt->finished_at = instant_not_before(now, attempt->started_at);
    map_remove_id(&scheduler->attempts, attempt->id);
    vec_remove(&attempt->device->host->attempts, attempt);
    book(scheduler, attempt, -1);
}

static void requeue(struct scheduler *scheduler, struct job *job, const char *reason, struct instant now)
{
    /* What failed on one device must not be excused by a pass on another, so it starts afresh. */
    reruns_forget(&job->earlier);
    job->reruns = 0;
    move_job(scheduler, job, WORK_QUEUED);
    mem_replace(&job->reason, reason);
    job->queued_at = now.wall;
    jobs_enqueue(scheduler, job, now);
}

void attempts_recall(struct scheduler *scheduler, struct attempt *attempt, const char *reason,
                     struct instant now)
{
    struct job *job = attempt->job;
    attempts_abandon(scheduler, attempt, reason);
    attempt->verdict = VERDICT_INFRA;
    requeue(scheduler, job, reason, now);
}

void attempts_withdraw(struct scheduler *scheduler, struct attempt *attempt, const char *reason,
                       struct instant now)
{
    struct job *job = attempt->job;
    close_attempt(scheduler, attempt, now);
    part_from_job(attempt, VERDICT_INFRA, reason);
    requeue(scheduler, job, reason, now);
}

/* Passes the attempt's verdict to its job, or queues the job again after a lab fault. */
static void settle_job(struct scheduler *scheduler, struct attempt *attempt, enum verdict verdict,
                       const char *reason, struct instant now)
{
    struct job *job = attempt->job;
    part_from_job(attempt, verdict, reason);
    if (verdict == VERDICT_INFRA && ++job->faults <= job->suite->retries)
        requeue(scheduler, job, reason, now);
    else
        jobs_conclude(scheduler, job, verdict, reason, now);
}

void attempts_lose(struct scheduler *scheduler, struct attempt *attempt, const char *reason,
                   struct instant now)
{
    close_attempt(scheduler, attempt, now);
    if (attempt->job)
        settle_job(scheduler, attempt, VERDICT_INFRA, reason, now);
}

/* A rerun keeps its device, so that nothing comes between the two and it cannot wait for ever. */
static bool may_run_again(const struct attempt *attempt, const struct judgement *judgement)
{
    for (size_t i = 0; i < device_count(attempt); i++) {
        const struct device *device = device_at(attempt, i);
        if (device->missing || device_state_admin(device)->kind)
            return false;
    }
    return judgement->rerun_helps && judgement->verdict != VERDICT_TIMEOUT &&
           attempt->outcome->ending != ENDING_NOT_STARTED &&
           attempt->job->reruns < attempt->job->suite->reruns && !attempt->outcome->device.unfit;
}

static void run_again(struct scheduler *scheduler, struct attempt *attempt, const struct results *results,
                      const struct judgement *judgement, struct instant now)
{
    struct job *job = attempt->job;
    part_from_job(attempt, judgement->verdict, judgement->reason);
    /* A task moves its results there, which is faster than this copy. */
    reruns_keep(&job->earlier, attempt, attempt->verdict_task ? &(struct results){0} : results);
    job->reruns++;
    struct vec companions = {0};
    for (size_t i = 0; i < attempt->companions.count; i++)
        vec_push(&companions, attempt->companions.items[i]);
    grant(scheduler, job, attempt->device, companions, now);
}

static void try_another_host(struct scheduler *scheduler, struct attempt *attempt, const char *failure,
                             struct instant now)
{
    struct job *job = attempt->job;
    char *reason = mem_printf("%s The host %s lacks a command or module that the job needs.",
                              failure, attempt->device->host->name);
    part_from_job(attempt, VERDICT_INFRA, reason);
    requeue(scheduler, job, reason, now);
    free(reason);
}

/* Takes the sentences over; they may be NULL. */
static void extend_reason(struct judgement *judgement, char *sentences)
{
    if (!sentences)
        return;
    char *reason = mem_printf("%s %s", judgement->reason, sentences);
    free(judgement->reason);
    free(sentences);
    judgement->reason = reason;
}

static void take_outcome(struct scheduler *scheduler, struct attempt *attempt, struct results *results,
                         struct instant now)
{
    const struct outcome *outcome = attempt->outcome;
    struct job *job = attempt->job;
    const struct verdict_task *task = attempt->verdict_task;
    const struct trial trial = {job->suite, attempt->device->attrs, outcome, job->earlier};
    struct judgement judgement = task ? task->judgement : judge(&trial, results);
    attempt->counts = task ? task->counts : results_count(results);
    attempt->remarks = judgement.remarks;
    attempt->complete = judgement.complete;
    attempt->unrun = judgement.unrun;
    if (job->presence != TESTS_ELSEWHERE)
        job->presence = judgement.presence;
    else if (judgement.presence == TESTS_NONE)
        judgement.verdict = VERDICT_PASSED;
    mem_replace(&job->artifacts, *outcome->artifacts.hex ? outcome->artifacts.hex : NULL);
    attempt->device->host->verdicts += judgement.verdict != VERDICT_INFRA;
    if (judgement.verdict != VERDICT_INFRA)
        orders_note_verdict(attempt->device->host);
    else if (outcome->ending == ENDING_INFRA_ERROR && !*outcome->device.fault &&
             !outcome->remote_fault)
        orders_note_lab_fault(scheduler, attempt->device->host, job, judgement.reason, now);

    /* A rerun stays where it is, since moving would discard the failures before it. */
    attempt->missing_tool = judgement.verdict == VERDICT_FAILED && !job->earlier &&
                            missing_tools_caused(outcome, results);
    if (outcome->ending == ENDING_DECLINED) {
        part_from_job(attempt, VERDICT_INFRA, judgement.reason);
        requeue(scheduler, job, NULL, now);
    } else if (attempt->missing_tool && missing_tools_record(scheduler, job, attempt)) {
        try_another_host(scheduler, attempt, judgement.reason, now);
    } else if (may_run_again(attempt, &judgement)) {
        run_again(scheduler, attempt, results, &judgement, now);
    } else {
        extend_reason(&judgement, shard_overlap_add(scheduler, job, results, &attempt->repeated));
        settle_job(scheduler, attempt, judgement.verdict, judgement.reason, now);
    }
    free(judgement.reason);
}

void scheduler_finish(struct scheduler *scheduler, struct attempt *attempt, const struct outcome *outcome,
                 struct results *results, struct instant now)
{
    git_commits_report(scheduler, attempt, outcome->commit, now);
    attempt->outcome = mem_alloc(sizeof(*outcome));
    *attempt->outcome = *outcome;
    bool unfit = outcome->device.unfit || outcome->ending == ENDING_DECLINED;
    for (size_t i = 0; unfit && i < device_count(attempt); i++)
        fleet_await_health(scheduler, device_at(attempt, i));
    close_attempt(scheduler, attempt, now);
    if (attempt->job)
        take_outcome(scheduler, attempt, results, now);
    else
        results_free(results);
    attempts_dispatch(scheduler, now);
}
