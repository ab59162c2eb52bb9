/* Makes a new run from stored jobs: all that did not pass in a run, or exactly one. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/runs/expansion.h"
#include "server/scheduler/runs/git_commits.h"
#include "server/scheduler/queue/queue_index.h"
#include "server/scheduler/submission.h"

/* A selector has a limited length, and one device of the kind is enough to run the job. */
#define DEVICES_NAMED 64

static bool has_passed(const json_t *row)
{
    return verdict_from_name(json_get_text(row, "verdict")) == VERDICT_PASSED;
}

static struct run *draft_retry(const struct run_spec *spec, const json_t *old)
{
    struct run *run = mem_alloc(sizeof(*run));
    *run = (struct run){.spec = *spec, .retry_of = json_get_int(old, "id")};
    return run;
}

static struct job *draft_again(struct run *run, const json_t *row)
{
    struct job *job = mem_alloc(sizeof(*job));
    *job = (struct job){
        .run = run,
        .suite = run_spec_suite(&run->spec, json_get_text(row, "suite")),
        .shard = json_get_int(row, "shard"),
        .selector = mem_strdup(json_get_text(row, "selector")),
        .group_key = mem_strdup(json_get_text(row, "group_key")),
        .platform = mem_strdup(json_get_text(row, "platform")),
        .group_device_id = json_get_int(row, "anchor_id"),
        .device_id = json_get_int(row, "device_id"),
    };
    return job;
}

/* A job that passed keeps its verdict and its artifacts. */
static struct job *draft_unless_passed(struct run *run, const json_t *row)
{
    struct job *job = draft_again(run, row);
    if (has_passed(row)) {
        job->state = WORK_DONE;
        job->verdict = VERDICT_PASSED;
        job->reason =
            mem_printf("It passed in run %" PRId64 ", and was not run again.", run->retry_of);
        job->artifacts = mem_strdup(json_get_text(row, "artifacts"));
    }
    return job;
}

/* ---- The jobs that did not pass ---- */

static void note_shards_that_ran(const struct vec *jobs, const json_t *rows)
{
    struct map ran = {0};
    for (size_t i = 0; i < jobs->count; i++) {
        json_t *row = json_array_get(rows, i);
        if (((const struct job *)jobs->items[i])->state == WORK_DONE &&
            json_get_int(row, "presence") == TESTS_RAN)
            map_put_id(&ran, json_get_int(row, "lead_id"), row);
    }
    for (size_t i = 0; i < jobs->count; i++) {
        const json_t *row = json_array_get(rows, i);
        if (map_get_id(&ran, json_get_int(row, "lead_id")) ||
            json_get_int(row, "presence") == TESTS_ELSEWHERE)
            ((struct job *)jobs->items[i])->presence = TESTS_ELSEWHERE;
    }
    map_free(&ran, NULL);
}

static bool is_needed_by_any(const struct job *supplier, const struct vec *jobs)
{
    for (size_t i = 0; supplier->suite->dependants.count && i < jobs->count; i++) {
        const struct job *job = jobs->items[i];
        if (job->state != WORK_DONE && vec_contains(&job->suite->needed, supplier->suite) &&
            expansion_supplies(supplier, job->platform))
            return true;
    }
    return false;
}

struct run *scheduler_retry(struct scheduler *scheduler, struct run_spec *spec, const json_t *old,
                       struct instant now, struct error *error)
{
    struct vec all = {0}, drafts = {0}, unused = {0};
    struct run *run = draft_retry(spec, old);
    const json_t *rows = json_object_get(old, "jobs");
    for (size_t i = 0; i < json_array_size(rows); i++)
        vec_push(&all, draft_unless_passed(run, json_array_get(rows, i)));
    note_shards_that_ran(&all, rows);
    for (size_t i = 0; i < all.count; i++) {
        struct job *job = all.items[i];
        vec_push(job->state != WORK_DONE || is_needed_by_any(job, &all) ? &drafts : &unused, job);
    }
    vec_free(&all);
    submission_free_drafts(&unused);

    expansion_draft_needs(scheduler, run, &drafts);
    bool ok = drafts.count ? expansion_check_size(drafts.count, error)
                           : error_set(error, ERROR_INVALID,
                                       "every job of run %" PRId64 " passed, so there is nothing "
                                       "to retry; repeat one with 'ci-farm retry --job JOB'",
                                       run->retry_of);
    if (ok)
        git_commits_restore(run, json_object_get(old, "git_commits"));
    return submission_admit(scheduler, run, spec, &drafts, ok, now);
}

/* ---- One job ---- */

static bool check_repeatable(const struct job *job, const json_t *old, struct error *error)
{
    const json_t *row = json_object_get(old, "job");
    int64_t id = json_get_int(row, "id"), run_id = job->run->retry_of;
    const struct git_source *git = git_commits_source(&job->run->spec, job->suite);
    if (!text_equal(json_get_text(row, "state"), WORK_STATE_NAMES[WORK_DONE]))
        return error_set(error, ERROR_INVALID,
                         "job %" PRId64 " is not done; wait for it, or cancel its run", id);
    if (!job->group_key || json_get_int(row, "gated"))
        return error_set(
            error, ERROR_INVALID, "job %" PRId64 " never got %s; use 'ci-farm retry %" PRId64 "'",
            id, job->group_key ? "the results of the jobs that it needs" : "a device", run_id);
    if (has_passed(row) && !json_get_int(row, "attempts"))
        return error_set(error, ERROR_INVALID,
                         "job %" PRId64 " only carries a result over from run %" PRId64
                         "; give the id of the job that ran",
                         id, json_get_int(old, "retry_of"));
    if (git && json_get_bool(row, "command_ran") && !commit_id_is_valid(git->revision) &&
        !git_commits_find(json_object_get(old, "git_commits"), git))
        return error_set(error, ERROR_INVALID,
                         "the agent of job %" PRId64 " did not report which commit '%.100s' was; "
                         "upgrade it, and submit the run again with 'ci-farm run'",
                         id, git->revision);
    return true;
}

/* Adds the jobs that the job waited for, with the artifacts that it got from them. */
static void draft_suppliers(const struct job *job, const json_t *old, struct vec *drafts)
{
    const json_t *rows = json_object_get(old, "jobs");
    const char *inputs = json_get_text_or(json_object_get(old, "job"), "inputs", "");
    for (size_t i = 0; job->suite->needed.count && i < json_array_size(rows); i++) {
        struct job *supplier = draft_unless_passed(job->run, json_array_get(rows, i));
        if (supplier->state == WORK_DONE && vec_contains(&job->suite->needed, supplier->suite) &&
            expansion_supplies(supplier, job->platform) &&
            (!supplier->artifacts || strstr(inputs, supplier->artifacts)))
            vec_push(drafts, supplier);
        else
            jobs_free(supplier);
    }
}

/* A shard that was given no tests may pass without any again, if another shard ran some. */
static bool may_run_no_tests(const json_t *row, const json_t *rows)
{
    int64_t presence = json_get_int(row, "presence");
    for (size_t i = 0; presence != TESTS_RAN && i < json_array_size(rows); i++) {
        const json_t *other = json_array_get(rows, i);
        if (json_get_int(other, "lead_id") == json_get_int(row, "lead_id") &&
            json_get_int(other, "presence") == TESTS_RAN)
            return true;
    }
    return presence == TESTS_ELSEWHERE;
}

static bool is_same_kind(const struct device *a, const struct device *b)
{
    return text_equal(device_name(a->attrs), device_name(b->attrs)) &&
           device_is_host(a->attrs) == device_is_host(b->attrs) &&
           text_equal(json_get_text(a->attrs, "driver"), json_get_text(b->attrs, "driver")) &&
           text_equal(json_get_text(a->attrs, "platform"), json_get_text(b->attrs, "platform"));
}

/* Under `each: one` or an attribute, a group can have devices of several kinds. */
static void restrict_to_kind(struct scheduler *scheduler, struct job *job)
{
    const struct device *used = scheduler_device(scheduler, job->group_device_id);
    const struct pool *pool = pools_get(scheduler, job->selector, job->suite->each);
    const struct group *group = map_get(&pool->groups, job->group_key);
    struct buffer selector = {0};
    bool has_other_kind = false;
    buffer_printf(&selector, "%s,id=%" PRId64, job->selector, job->group_device_id);
    for (size_t i = 0, named = 1; used && group && i < group->members.count; i++) {
        const struct device *device = placeholder_or_self(pools_member(group, i));
        if (!is_same_kind(device, used))
            has_other_kind = true;
        else if (device != used && (named++ < DEVICES_NAMED || device->host == used->host))
            buffer_printf(&selector, "|%" PRId64, device->id);
    }
    struct selector parsed;
    if (has_other_kind && selector_parse(&parsed, selector.data, &(struct error){0})) {
        mem_replace(&job->selector, parsed.text);
        selector_free(&parsed);
    }
    buffer_free(&selector);
}

struct run *scheduler_retry_job(struct scheduler *scheduler, struct run_spec *spec, const json_t *old,
                           struct instant now, struct error *error)
{
    struct vec drafts = {0};
    struct run *run = draft_retry(spec, old);
    const json_t *row = json_object_get(old, "job");
    struct job *job = draft_again(run, row);
    bool ok = check_repeatable(job, old, error);
    if (ok) {
        git_commits_restore(run, json_object_get(old, "git_commits"));
        draft_suppliers(job, old, &drafts);
        if (may_run_no_tests(row, json_object_get(old, "jobs")))
            job->presence = TESTS_ELSEWHERE;
        if (json_get_int(row, "attempts"))
            restrict_to_kind(scheduler, job);
    }
    vec_push(&drafts, job);
    return submission_admit(scheduler, run, spec, &drafts, ok, now);
}
