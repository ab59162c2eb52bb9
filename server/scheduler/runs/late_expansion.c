#include "server/scheduler/runs/late_expansion.h"

#include <stdlib.h>

#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/runs/expansion.h"
#include "server/scheduler/runs/jobs.h"
#include "server/scheduler/state/effects.h"

/*
 * Drafts the jobs that the suite's new jobs need, and checks the two lists together. On failure it
 * frees them all, and returns a reason for the caller to free.
 */
static char *add_needs_and_check(struct scheduler *scheduler, const struct job *first,
                                 struct vec *drafts, struct vec *needs)
{
    struct run *run = first->run;
    struct vec all = {0};
    for (size_t i = 0; i < drafts->count; i++)
        vec_push(&all, drafts->items[i]);
    expansion_draft_needs(scheduler, run, &all);

    struct error error;
    size_t kept = run->jobs.count - !first->group_key;
    bool ok = expansion_check_each(scheduler, first->suite, &error) &&
              expansion_check_size(kept + all.count, &error);
    vec_free(drafts);
    for (size_t i = 0; i < all.count; i++) {
        struct job *job = all.items[i];
        if (ok)
            vec_push(job->suite == first->suite ? drafts : needs, job);
        else
            jobs_free(job);
    }
    vec_free(&all);
    return ok ? NULL
              : mem_printf("The suite cannot run on the devices that appeared: %s.", error.message);
}

static void expand_placeholder(struct scheduler *scheduler, struct job *placeholder,
                               struct instant now)
{
    struct vec drafts = {0}, needs = {0};
    if (placeholder->state == WORK_DONE ||
        !expansion_draft_replacements(scheduler, placeholder, &drafts))
        return;
    char *refusal =
        drafts.count
            ? add_needs_and_check(scheduler, placeholder, &drafts, &needs)
            : mem_strdup("None of its devices is on a platform that its dependants still use.");
    if (refusal) {
        jobs_finish(scheduler, placeholder, VERDICT_BLOCKED, refusal, now);
        free(refusal);
        return;
    }
    placeholder->expands_late = true;
    vec_push(&placeholder->run->late_jobs, placeholder);
    jobs_replace_placeholder(scheduler, placeholder, &drafts, now);
    jobs_admit(scheduler, placeholder->run, &needs, now);
}

/* first is the job that was the suite's placeholder. */
static void add_new_groups(struct scheduler *scheduler, struct job *first, struct instant now)
{
    struct vec drafts = {0}, needs = {0};
    expansion_draft_new_groups(scheduler, first->run, first->suite, &drafts);
    if (!drafts.count)
        return;
    char *refusal = add_needs_and_check(scheduler, first, &drafts, &needs);
    if (refusal) {
        first->expands_late = false;
        effects_save_job(scheduler, first);
        struct job *blocked =
            expansion_draft_placeholder(scheduler, first->run, first->suite, &needs);
        blocked->state = WORK_DONE;
        blocked->verdict = VERDICT_BLOCKED;
        blocked->reason = refusal;
    }
    for (size_t i = 0; i < drafts.count; i++)
        vec_push(&needs, drafts.items[i]);
    vec_free(&drafts);
    jobs_admit(scheduler, first->run, &needs, now);
}

static int compare_ids(const void *a, const void *b)
{
    return (*(struct job *const *)a)->id < (*(struct job *const *)b)->id ? -1 : 1;
}

/* Expanding a job may add selections to the map, so all jobs are listed before any expands. */
static void list_candidates(const struct scheduler *scheduler, struct vec *jobs)
{
    struct map_cursor cursor = {0};
    for (const struct selection *selection;
         (selection = map_next(&scheduler->selections, &cursor));) {
        for (size_t i = 0; selection->device_count && i < selection->unexpanded.count; i++)
            vec_push(jobs, selection->unexpanded.items[i]);
    }
    cursor = (struct map_cursor){0};
    for (const struct run *run; (run = map_next(&scheduler->runs, &cursor));) {
        for (size_t i = 0; i < run->late_jobs.count; i++)
            vec_push(jobs, run->late_jobs.items[i]);
    }
    if (jobs->count)
        qsort(jobs->items, jobs->count, sizeof(void *), compare_ids);
}

void late_expansion_update(struct scheduler *scheduler, struct instant now)
{
    struct vec jobs = {0};
    list_candidates(scheduler, &jobs);
    for (size_t i = 0; i < jobs.count; i++) {
        struct job *job = jobs.items[i];
        if (!job->group_key)
            expand_placeholder(scheduler, job, now);
        else if (job->expands_late && job->run->state != WORK_DONE)
            add_new_groups(scheduler, job, now);
    }
    vec_free(&jobs);
}
