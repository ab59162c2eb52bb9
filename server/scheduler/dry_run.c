#include "server/scheduler/dry_run.h"

#include <stdlib.h>

#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/queue/wait_reason.h"
#include "server/scheduler/runs/dependencies.h"
#include "server/scheduler/runs/left_out.h"
#include "server/scheduler/submission.h"

static struct planned_group *plan_group(struct scheduler *scheduler, struct job *job,
                                        const struct vec *drafts)
{
    job->selection = queue_index_select(scheduler, job->selector, job->suite->each);
    const struct group *group =
        job->group_key ? map_get(&job->selection->groups, job->group_key) : NULL;
    struct planned_group *planned = mem_alloc(sizeof(*planned));
    *planned = (struct planned_group){
        .suite = job->suite,
        .selector = mem_strdup(job->selector),
        .group_key = mem_strdup(group && *group->key ? group->key : NULL),
        .platform = mem_strdup(job->platform),
    };
    if (!group) {
        planned->reason = wait_reason_describe(scheduler, job);
        return planned;
    }
    for (size_t i = 0; i < group->members.count && i < DRY_RUN_DEVICE_LIMIT; i++)
        vec_push(&planned->devices, queue_index_member(group, i));
    struct dependency_check check = {0};
    dependencies_check(&check, job, drafts);
    planned->reason = check.state == NEEDS_BLOCKED ? mem_strdup(check.reason) : NULL;
    dependencies_free_check(&check);
    return planned;
}

bool dry_run_plan(struct dry_run *plan, struct scheduler *scheduler, const struct run_spec *spec,
                  struct error *error)
{
    *plan = (struct dry_run){0};
    struct vec drafts = {0};
    struct run run = {.spec = *spec};
    bool ok = submission_draft(scheduler, &run, &drafts, error);
    for (size_t i = 0; ok && i < drafts.count; i++) {
        struct job *job = drafts.items[i];
        if (job->shard == 0)
            vec_push(&plan->groups, plan_group(scheduler, job, &drafts));
        ((struct planned_group *)plan->groups.items[plan->groups.count - 1])->shards++;
    }
    if (ok)
        plan->left_out = left_out_describe(scheduler, &run.spec, &drafts);
    submission_free_drafts(&drafts);
    return ok;
}

void dry_run_free(struct dry_run *plan)
{
    for (struct planned_group *group; (group = vec_pop(&plan->groups));) {
        free(group->selector);
        free(group->group_key);
        free(group->platform);
        free(group->reason);
        vec_free(&group->devices);
        free(group);
    }
    vec_free(&plan->groups);
    strings_free(&plan->left_out);
}
