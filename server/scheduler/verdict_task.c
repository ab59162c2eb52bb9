#include "server/scheduler/verdict_task.h"

#include <stdlib.h>

#include "server/scheduler/verdict/reruns.h"

void verdict_task_begin(struct verdict_task *task, struct attempt *attempt)
{
    struct job *job = attempt->job;
    *task = (struct verdict_task){job->run, job->suite, json_deep_copy(attempt->device->attrs),
                                  job->earlier};
    job->run->references++;
    job->earlier = NULL;
}

void verdict_task_run(struct verdict_task *task, const struct outcome *outcome,
                      struct results *results)
{
    task->judgement =
        judge(&(struct trial){task->suite, task->attrs, outcome, task->earlier}, results);
    task->counts = results_count(results);
}

void verdict_task_end(struct verdict_task *task, struct attempt *attempt)
{
    if (attempt && attempt->job) {
        attempt->job->earlier = task->earlier;
        task->earlier = NULL;
    }
    scheduler_release_run(task->run);
    task->run = NULL;
    task->suite = NULL;
}

void verdict_task_finish(struct verdict_task *task, struct scheduler *scheduler, struct attempt *attempt,
                         const struct outcome *outcome, struct results *results, struct instant now)
{
    struct job *job = attempt->job;
    if (job->earlier) { /* the task frees the earlier results, which is slow too */
        task->earlier = mem_alloc(sizeof(*task->earlier));
        task->earlier->results = job->earlier->results;
        job->earlier->results = (struct results){0};
    }
    attempt->verdict_task = task;
    scheduler_finish(scheduler, attempt, outcome, results, now);
    attempt->verdict_task = NULL;
    task->judgement.reason = NULL; /* scheduler_finish() has freed it */
    if (job->earlier) {
        results_set_whole(results, NULL);
        job->earlier->results = *results;
        *results = (struct results){0};
    }
}

void verdict_task_free(struct verdict_task *task)
{
    reruns_forget(&task->earlier);
    json_decref(task->attrs);
    free(task->judgement.reason);
    *task = (struct verdict_task){0};
}
