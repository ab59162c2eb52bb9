#include "server/scheduler/verdict_task.h"

#include <stdlib.h>

#include "server/scheduler/verdict/reruns.h"

void verdict_task_begin(struct verdict_task *task, struct attempt *attempt)
{
    struct job *job = attempt->job;
    *task = (struct verdict_task){job->run, job->suite, .rerun = job->rerun};
    attributes_update(&task->attrs, &attempt->device->attrs);
    job->run->references++;
    job->rerun = NULL;
}

void verdict_task_run(struct verdict_task *task, const struct outcome *outcome,
                      struct results *results)
{
    task->verdict = verdict_compute(
        &(struct verdict_input){task->suite, &task->attrs, outcome, task->rerun}, results);
    task->counts = results_count(results);
}

void verdict_task_end(struct verdict_task *task, struct attempt *attempt)
{
    if (attempt && attempt->job) {
        attempt->job->rerun = task->rerun;
        task->rerun = NULL;
    }
    scheduler_release_run(task->run);
    task->run = NULL;
    task->suite = NULL;
}

void verdict_task_finish(struct verdict_task *task, struct scheduler *scheduler,
                         struct attempt *attempt, const struct outcome *outcome,
                         struct results *results, struct instant now)
{
    struct job *job = attempt->job;
    if (job->rerun) { /* freeing the earlier results is slow too, so the task does it */
        task->rerun = mem_alloc(sizeof(*task->rerun));
        task->rerun->results = job->rerun->results;
        job->rerun->results = (struct results){0};
    }
    attempt->verdict_task = task;
    scheduler_finish(scheduler, attempt, outcome, results, now);
    attempt->verdict_task = NULL;
    task->verdict.reason = NULL; /* scheduler_finish() has freed it */
    if (job->rerun) {
        results_set_whole(results, NULL);
        job->rerun->results = *results;
        *results = (struct results){0};
    }
}

void verdict_task_free(struct verdict_task *task)
{
    reruns_free(&task->rerun);
    attributes_free(&task->attrs);
    free(task->verdict.reason);
    *task = (struct verdict_task){0};
}
