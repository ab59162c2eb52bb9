#include "server/scheduler/runs/dependencies.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/runs/expansion.h"
#include "server/scheduler/runs/jobs.h"

enum gate_state { GATE_OPEN, GATE_WAITING, GATE_BLOCKED };

/* How one suite's jobs on a platform stand. */
struct pool_scaler {
    bool is_needed;
    const struct job *open; /* the last, which as a rule ends last */
    const struct job *red;
    int64_t lead_id; /* of the group whose artifacts are taken; 0 if it has no job there */
};

/* The shards of a group stand alike, so one examination serves them all. */
struct examination {
    int64_t lead_id;
    enum gate_state state;
    char *reason;
    int64_t awaited_id;
    struct strings inputs;
};

static struct pool_scaler *supply_of(struct pool_scaler *supplies, const struct job *job,
                                const struct suite_spec *suite)
{
    return &supplies[suite - job->run->spec.suites];
}

/* One for each suite of the run, for the caller to free. */
static struct pool_scaler *survey(const struct job *job, const struct vec *jobs)
{
    struct pool_scaler *supplies = mem_alloc(job->run->spec.suite_count * sizeof(*supplies));
    for (size_t i = 0; i < job->suite->needed.count; i++)
        supply_of(supplies, job, job->suite->needed.items[i])->is_needed = true;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct job *supplier = jobs->items[i];
        struct pool_scaler *supply = supply_of(supplies, job, supplier->suite);
        if (!supply->is_needed || !expansion_supplies(supplier, job->platform))
            continue;
        /* Of several groups on its platform, it takes the artifacts of its own, or the first. */
        if (!supply->lead_id || text_equal(supplier->group_key, job->group_key))
            supply->lead_id = supplier->lead_id;
        if (supplier->state != WORK_DONE)
            supply->open = supplier;
        else if (supplier->verdict != VERDICT_PASSED &&
                 (!supply->red || supply->red->presence == TESTS_NONE))
            supply->red = supplier;
    }
    return supplies;
}

static void conclude(struct examination *found, enum gate_state state, char *reason)
{
    found->state = state;
    free(found->reason);
    found->reason = reason;
}

static void weigh(struct examination *found, const struct job *job, const struct suite_spec *needed,
                  const struct pool_scaler *supply)
{
    const struct job *red = supply->red;
    /* A shard in which no test ran may yet be excused by the others. */
    if (red && (!supply->open || red->presence != TESTS_NONE)) {
        conclude(found, GATE_BLOCKED,
                 mem_printf("It needs '%s', whose job %" PRId64 " did not pass: %s.", needed->name,
                            red->id, verdict_name(red->verdict)));
    } else if (supply->open) {
        found->awaited_id = supply->open->id;
        conclude(
            found, GATE_WAITING,
            mem_printf("It waits for '%s' (job %" PRId64 ").", needed->name, supply->open->id));
    } else if (!supply->lead_id) {
        conclude(found, GATE_BLOCKED,
                 mem_printf("There is no build for its platform: no device on %s matches the "
                            "suite '%s', which it needs.",
                            job->platform, needed->name));
    }
}

static void forget(struct examination *found)
{
    free(found->reason);
    strings_free(&found->inputs);
    *found = (struct examination){0};
}

static void examine(struct examination *found, const struct job *job, const struct vec *jobs)
{
    const struct vec *needed = &job->suite->needed;
    struct pool_scaler *supplies = survey(job, jobs);
    forget(found);
    found->lead_id = job->lead_id;
    for (size_t i = 0; i < needed->count && found->state != GATE_BLOCKED; i++)
        weigh(found, job, needed->items[i], supply_of(supplies, job, needed->items[i]));
    for (size_t i = 0; i < jobs->count && found->state == GATE_OPEN; i++) {
        const struct job *supplier = jobs->items[i];
        if (supplier->artifacts &&
            supplier->lead_id == supply_of(supplies, job, supplier->suite)->lead_id)
            strings_add(&found->inputs, supplier->artifacts);
    }
    free(supplies);
}

char *gates_find_block(const struct job *job, const struct vec *jobs)
{
    struct examination found = {0};
    examine(&found, job, jobs);
    char *reason = found.state == GATE_BLOCKED ? mem_strdup(found.reason) : NULL;
    forget(&found);
    return reason;
}

static void apply(struct scheduler *scheduler, struct job *job, const struct examination *found,
                  struct instant now)
{
    job->awaited_id = found->awaited_id;
    if (found->state == GATE_BLOCKED) {
        jobs_conclude(scheduler, job, VERDICT_BLOCKED, found->reason, now);
        return;
    }
    if (text_equal(job->reason, found->reason) && found->state == GATE_WAITING)
        return;
    mem_replace(&job->reason, found->reason);
    changed_job(scheduler, job);
    if (found->state == GATE_WAITING)
        return;
    for (size_t i = 0; i < found->inputs.count; i++)
        strings_add(&job->inputs, found->inputs.items[i]);
    job->awaiting_needs = false;
    job->queued_at = now.wall;
    jobs_enqueue(scheduler, job, now);
}

static bool is_news_to(const struct job *job, const struct job *ended)
{
    if (!job->awaited_id || job->awaited_id == ended->id)
        return true;
    return ended->verdict != VERDICT_PASSED && vec_contains(&ended->suite->dependants, job->suite);
}

/* ---- Builds that nothing needs any more ---- */

/* A suite that is there for its artifacts. One that names reports has results of its own to give.
 */
static bool is_queued_build(const struct job *job)
{
    const struct suite_spec *suite = job->suite;
    return job->state == WORK_QUEUED && suite->dependants.count && suite->artifacts.count &&
           !suite->reports.count;
}

/* It has yet to expand, and may then need a build on any platform. */
static bool is_undecided(const struct job *job)
{
    return !job->group_key && job->suite->needed.count;
}

/* platform is NULL for any. For the caller to free. */
static char *name_demand(const struct suite_spec *suite, const char *platform)
{
    return mem_printf("%s%s%s", suite->name, platform ? "\n" : "", platform ? platform : "");
}

/* Counts a job's needs in a set. */
static void add_demands(struct map *demands, struct job *job)
{
    for (size_t i = 0; i < 2 * job->suite->needed.count; i++) {
        char *name = name_demand(job->suite->needed.items[i / 2], i % 2 ? job->platform : NULL);
        map_put(demands, name, job);
        free(name);
    }
}

static void drop_unneeded_builds(struct scheduler *scheduler, struct run *run, struct instant now)
{
    struct map demands = {0};
    size_t undecided = 0;
    for (size_t i = 0; i < run->jobs.count; i++) {
        struct job *job = run->jobs.items[i];
        if (job->state == WORK_DONE)
            continue;
        add_demands(&demands, job);
        undecided += is_undecided(job);
    }
    for (size_t i = 0; i < run->jobs.count; i++) {
        struct job *job = run->jobs.items[i];
        if (!is_queued_build(job) || undecided > is_undecided(job))
            continue;
        char *name = name_demand(job->suite, job->platform);
        if (!map_get(&demands, name))
            jobs_conclude(scheduler, job, VERDICT_BLOCKED, "Every job that needs it is blocked.", now);
        free(name);
    }
    map_free(&demands, NULL);
}

void gates_review(struct scheduler *scheduler, struct run *run, const struct job *ended, struct instant now)
{
    /* Blocking a job calls for another review, which is the next pass of this one. */
    bool under_way = run->reviews_due++ > 0;
    size_t were_open = run->open_jobs;
    for (; !under_way && run->reviews_due; ended = NULL) {
        struct examination found = {0};
        run->reviews_due = 1;
        for (size_t i = 0; i < run->jobs.count; i++) {
            struct job *job = run->jobs.items[i];
            if (!job->awaiting_needs || job->state == WORK_DONE || (ended && !is_news_to(job, ended)))
                continue;
            if (job->lead_id != found.lead_id)
                examine(&found, job, &run->jobs);
            apply(scheduler, job, &found, now);
        }
        forget(&found);
        if (run->open_jobs < were_open)
            drop_unneeded_builds(scheduler, run, now);
        run->reviews_due--;
    }
}

bool gates_is_optional(const struct job *job, int64_t *wait)
{
    const struct vec *dependants = &job->suite->dependants;
    bool may_be = false;
    *wait = job->suite->wait;
    for (size_t i = 0; i < dependants->count; i++)
        may_be |= ((const struct suite_spec *)dependants->items[i])->optional;
    if (job->suite->optional || !may_be)
        return job->suite->optional;

    int64_t longest = -1;
    for (size_t i = 0; i < job->run->jobs.count; i++) {
        const struct job *user = job->run->jobs.items[i];
        if (user->id != user->lead_id || !expansion_supplies(job, user->platform) ||
            !vec_contains(dependants, user->suite))
            continue;
        if (!user->suite->optional)
            return false;
        longest = user->suite->wait > longest ? user->suite->wait : longest;
    }
    if (longest < 0) /* the job is retried alone, so no job needs it */
        return false;
    *wait = longest < *wait ? longest : *wait;
    return true;
}
