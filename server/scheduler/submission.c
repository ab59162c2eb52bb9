/* Submissions and dry runs. */
#include "server/scheduler/submission.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/runs/dependencies.h"
#include "server/scheduler/runs/expansion.h"
#include "server/scheduler/runs/late_expansion.h"
#include "server/scheduler/runs/left_out.h"
#include "server/scheduler/queue/queue_index.h"

void submission_free_drafts(struct vec *drafts)
{
    for (struct job *job; (job = vec_pop(drafts));)
        jobs_free(job);
    vec_free(drafts);
}

static bool draft_run(struct scheduler *scheduler, struct run *run, struct vec *drafts, struct error *error)
{
    if (!expansion_check(scheduler, &run->spec, error))
        return false;
    expansion_draft_run(scheduler, run, drafts);
    return expansion_check_size(drafts->count, error);
}

static void cancel_older(struct scheduler *scheduler, const struct run *newer, struct instant now)
{
    char *reason = mem_printf("Cancelled for run %" PRId64 ", which is newer.", newer->id);
    struct map_cursor cursor = {0};
    for (struct run *run; (run = map_next(&scheduler->runs, &cursor));) {
        if (run != newer && run->project == newer->project &&
            text_equal(run->spec.branch, newer->spec.branch) &&
            text_equal(run->spec.origin, newer->spec.origin))
            jobs_cancel_run(scheduler, run, reason, now);
    }
    free(reason);
}

struct run *submission_admit(struct scheduler *scheduler, struct run *run, struct run_spec *spec,
                             struct vec *drafts, bool ok, struct instant now)
{
    if (!ok) {
        submission_free_drafts(drafts);
        free(run);
        return NULL;
    }
    *spec = (struct run_spec){0};
    run->id = ++scheduler->last_id;
    run->created_at = now.wall;
    jobs_add_run(scheduler, run);
    changed_run(scheduler, run);
    if (run->spec.cancel_older && run->spec.branch && !run->retry_of)
        cancel_older(scheduler, run, now);
    jobs_admit(scheduler, run, drafts, now);
    if (run->retry_of) /* what no device matched then, one may now */
        late_expansion_update(scheduler, now);
    attempts_dispatch(scheduler, now);
    return run;
}

struct run *scheduler_submit(struct scheduler *scheduler, struct run_spec *spec, struct instant now,
                        struct error *error)
{
    struct vec drafts = {0};
    struct run *run = mem_alloc(sizeof(*run));
    run->spec = *spec;
    return submission_admit(scheduler, run, spec, &drafts, draft_run(scheduler, run, &drafts, error), now);
}

/* ---- Dry runs ---- */

#define DEVICES_SHOWN 100

static json_t *describe_draft(struct scheduler *scheduler, struct job *job, const struct vec *drafts)
{
    struct pool *pool = pools_get(scheduler, job->selector, job->suite->each);
    const struct group *group = job->group_key ? map_get(&pool->groups, job->group_key) : NULL;
    json_t *devices = json_array();
    for (size_t i = 0; group && i < group->members.count && i < DEVICES_SHOWN; i++)
        json_array_append_new(devices,
                              json_pack("{s:I}", "id", (json_int_t)pools_member(group, i)->id));
    json_t *needs = json_array();
    for (size_t i = 0; i < job->suite->needed.count; i++)
        json_array_append_new(
            needs, json_text(((const struct suite_spec *)job->suite->needed.items[i])->name));

    json_t *json = json_pack("{s:o,s:o}", "needs", needs, "devices", devices);
    json_set_text(json, "suite", job->suite->name);
    json_set_int(json, "shard", job->shard);
    json_set_int(json, "shards", job->suite->shards);
    json_set_text(json, "where", job->selector);
    json_set_text(json, "group", group && *group->key ? group->key : NULL);
    json_set_text(json, "platform", job->platform);

    char *reason = NULL;
    job->pool = pool;
    if (!group)
        reason = wait_reason_describe(scheduler, job);
    else
        reason = gates_find_block(job, drafts);
    json_set_text(json, "reason", reason);
    free(reason);
    return json;
}

json_t *scheduler_dry_run(struct scheduler *scheduler, const struct run_spec *spec, struct error *error)
{
    struct vec drafts = {0};
    struct run run = {.spec = *spec};
    json_t *jobs = draft_run(scheduler, &run, &drafts, error) ? json_array() : NULL;
    for (size_t i = 0; jobs && i < drafts.count; i++) {
        struct job *job = drafts.items[i];
        /* A later shard is as the one before it. */
        json_t *json = job->shard ? json_copy(json_array_get(jobs, i - 1))
                                  : describe_draft(scheduler, job, &drafts);
        json_set_int(json, "shard", job->shard);
        json_array_append_new(jobs, json);
    }
    json_t *plan = jobs ? json_pack("{s:o,s:o*}", "jobs", jobs, "left_out",
                                    omissions_describe(scheduler, &run.spec, &drafts))
                        : NULL;
    submission_free_drafts(&drafts);
    return plan;
}
