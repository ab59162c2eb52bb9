#include "server/scheduler/runs/expansion.h"

#include <stdlib.h>

#include "common/util/text.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/queue/queue_index.h"

#define HARDWARE "type=gpu|accelerator"
#define ANY_COMPUTE "type!=host"

struct pool *expansion_pool(struct scheduler *scheduler, const struct suite_spec *suite)
{
    if (suite->where)
        return pools_get(scheduler, suite->selector.text, suite->each);
    struct pool *hardware = pools_get(scheduler, HARDWARE, suite->each);
    return hardware->device_count ? hardware : pools_get(scheduler, ANY_COMPUTE, suite->each);
}

/* A misspelt `each` reads as a label that no device has, and would test on one device only. */
static bool each_is_unknown(const struct pool *pool)
{
    static const char *const words[] = {"kind", "device", "one", NULL};
    const struct group *lacking = map_get(&pool->groups, "");
    return text_index(words, pool->each) < 0 && !attribute_find(pool->each) && pool->device_count &&
           lacking && lacking->members.count == pool->device_count;
}

bool expansion_check_each(struct scheduler *scheduler, const struct suite_spec *suite, struct error *error)
{
    return !each_is_unknown(expansion_pool(scheduler, suite)) ||
           error_set(error, ERROR_INVALID,
                     "suite '%s': no matching device has an attribute '%s'; set each to "
                     "kind, device, one or an attribute from 'ci-farm devices --json'",
                     suite->name, suite->each);
}

bool expansion_check(struct scheduler *scheduler, const struct run_spec *spec, struct error *error)
{
    for (size_t i = 0; i < spec->suite_count; i++) {
        if (!expansion_check_each(scheduler, &spec->suites[i], error))
            return false;
    }
    return true;
}

bool expansion_check_size(size_t job_count, struct error *error)
{
    return job_count <= JOBS_PER_RUN_LIMIT ||
           error_set(
               error, ERROR_INVALID,
               "the run would make more than %d jobs; use fewer shards or a narrower selector",
               JOBS_PER_RUN_LIMIT);
}

/* ---- Platforms ---- */

static const char *platform_of(const struct device *device)
{
    return json_get_text_or(device->attrs, "platform", "");
}

bool expansion_serves_all(const struct suite_spec *suite)
{
    return text_equal(suite->each, "one") && !suite->artifacts.count;
}

bool expansion_supplies(const struct job *job, const char *platform)
{
    return !job->group_key || expansion_serves_all(job->suite) ||
           text_equal(job->platform, platform);
}

static void add_once(struct strings *strings, const char *text)
{
    if (text && !strings_contain(strings, text))
        strings_add(strings, text);
}

/* Those on which the group can run the suite; first those where a device is in service. */
static void list_platforms(const struct group *group, const struct suite_spec *suite,
                           struct strings *platforms)
{
    for (int working = 1; working >= 0; working--) {
        for (size_t i = 0; i < group->members.count; i++) {
            const struct device *device = pools_member(group, i);
            if (fleet_device_is_working(device) == working &&
                !strings_contain(platforms, platform_of(device)) &&
                gangs_size(group->pool, device, suite->devices) == suite->devices)
                strings_add(platforms, platform_of(device));
        }
    }
}

static bool has_device_on(const struct pool *pool, const char *platform)
{
    struct map_cursor cursor = {0};
    for (const struct group *group; (group = map_next(&pool->groups, &cursor));) {
        for (size_t i = 0; i < group->members.count; i++) {
            if (text_equal(platform_of(pools_member(group, i)), platform))
                return true;
        }
    }
    return false;
}

static bool can_meet_needs(struct scheduler *scheduler, const struct suite_spec *suite, const char *platform,
                           struct vec *seen)
{
    for (size_t i = 0; i < suite->needed.count; i++) {
        struct suite_spec *needed = suite->needed.items[i];
        if (expansion_serves_all(needed) || vec_contains(seen, needed))
            continue;
        vec_push(seen, needed);
        if (!has_device_on(expansion_pool(scheduler, needed), platform) ||
            !can_meet_needs(scheduler, needed, platform, seen))
            return false;
    }
    return true;
}

/* For a group that spans platforms and gets one job: one on which its needs can be met. */
static const char *choose_platform(struct scheduler *scheduler, const struct suite_spec *suite,
                                   const struct strings *platforms)
{
    for (size_t i = 0; platforms->count > 1 && i < platforms->count; i++) {
        struct vec seen = {0};
        bool met = can_meet_needs(scheduler, suite, platforms->items[i], &seen);
        vec_free(&seen);
        if (met)
            return platforms->items[i];
    }
    return platforms->items[0];
}

/* ---- Drafts ---- */

struct drafting {
    struct scheduler *scheduler;
    struct run *run;
    struct vec *drafts;
    const struct job *ignored;
    const struct map *covered; /* the keys of groups that get no jobs; or NULL */
};

static struct job *draft(const struct drafting *drafting, const struct suite_spec *suite,
                         const char *selector)
{
    struct job *job = mem_alloc(sizeof(*job));
    *job = (struct job){.run = drafting->run, .suite = suite, .selector = mem_strdup(selector)};
    vec_push(drafting->drafts, job);
    return job;
}

/* platform is NULL for a suite that is in no pipeline. */
static void draft_group(const struct drafting *drafting, const struct suite_spec *suite,
                        const struct group *group, const char *platform)
{
    const struct pool *pool = group->pool;
    bool is_one_device = text_equal(pool->each, "device");
    bool may_span = platform && *platform && !is_one_device && !text_equal(pool->each, "kind") &&
                    !text_equal(pool->each, "platform");
    char *selector = may_span ? mem_printf("%s,platform=%s", pool->selector.text, platform)
                              : mem_strdup(pool->selector.text);
    int64_t group_device_id = placeholder_or_self(gangs_find_able(group, suite->devices))->id;
    for (int64_t shard = 0; shard < suite->shards; shard++) {
        struct job *job = draft(drafting, suite, selector);
        job->shard = shard;
        job->group_key = mem_strdup(group->key);
        job->platform = mem_strdup(platform);
        job->group_device_id = group_device_id;
        job->device_id = is_one_device ? group_device_id : 0;
    }
    free(selector);
}

/* wanted is NULL for any platform. Returns whether any device matches, on whatever platform. */
static bool draft_suite(const struct drafting *drafting, const struct suite_spec *suite,
                        const struct strings *wanted)
{
    struct vec groups = {0};
    bool matched = false;
    bool is_plain = !wanted && !suite->needed.count;
    pools_list_groups(expansion_pool(drafting->scheduler, suite), &groups);
    for (size_t i = 0; i < groups.count && drafting->drafts->count <= JOBS_PER_RUN_LIMIT; i++) {
        const struct group *group = groups.items[i];
        if (drafting->covered && map_get(drafting->covered, group->key))
            continue;
        struct strings platforms = {0};
        if (is_plain && suite->devices == 1) /* which spares a walk over the group */
            strings_add(&platforms, "");
        else
            list_platforms(group, suite, &platforms);
        matched |= platforms.count > 0;
        if (platforms.count && !wanted)
            draft_group(drafting, suite, group,
                        is_plain ? NULL : choose_platform(drafting->scheduler, suite, &platforms));
        for (size_t j = 0; wanted && j < platforms.count; j++) {
            if (strings_contain(wanted, platforms.items[j]))
                draft_group(drafting, suite, group, platforms.items[j]);
        }
        strings_free(&platforms);
    }
    vec_free(&groups);
    return matched;
}

struct job *expansion_draft_placeholder(struct scheduler *scheduler, struct run *run,
                                        const struct suite_spec *suite, struct vec *drafts)
{
    return draft(&(struct drafting){scheduler, run, drafts}, suite,
                 expansion_pool(scheduler, suite)->selector.text);
}

/* The run's jobs and then the drafts; NULL for the one that is ignored. */
static const struct job *job_at(const struct drafting *drafting, size_t index)
{
    const struct vec *jobs = &drafting->run->jobs;
    const struct job *job =
        index < jobs->count ? jobs->items[index] : drafting->drafts->items[index - jobs->count];
    return job == drafting->ignored ? NULL : job;
}

static void list_unserved_platforms(const struct drafting *drafting, const struct suite_spec *suite,
                                    struct strings *unserved)
{
    struct strings served = {0};
    struct strings used = {0};
    bool all_served = false;
    for (size_t i = 0; i < drafting->run->jobs.count + drafting->drafts->count; i++) {
        const struct job *job = job_at(drafting, i);
        if (job && job->suite == suite) {
            all_served |= expansion_supplies(job, NULL);
            add_once(&served, job->platform);
        } else if (job && job->state != WORK_DONE && job->platform &&
                   !strings_contain(&used, job->platform) &&
                   vec_contains(&job->suite->needed, suite)) {
            add_once(&used, job->platform);
        }
    }
    for (size_t i = 0; !all_served && i < used.count; i++) {
        if (!strings_contain(&served, used.items[i]))
            strings_add(unserved, used.items[i]);
    }
    strings_free(&served);
    strings_free(&used);
}

/* Returns false if jobs are wanted and no device matches. */
static bool draft_what_is_wanted(const struct drafting *drafting, const struct suite_spec *suite)
{
    if (!suite->dependants.count)
        return draft_suite(drafting, suite, NULL);
    struct strings wanted = {0};
    list_unserved_platforms(drafting, suite, &wanted);
    bool ok =
        !wanted.count || draft_suite(drafting, suite, expansion_serves_all(suite) ? NULL : &wanted);
    strings_free(&wanted);
    return ok;
}

void expansion_draft_run(struct scheduler *scheduler, struct run *run, struct vec *drafts)
{
    const struct drafting drafting = {scheduler, run, drafts};
    for (size_t i = 0; i < run->spec.suite_count; i++) {
        const struct suite_spec *suite = &run->spec.suites[i];
        if (!suite->dependants.count && !draft_suite(&drafting, suite, NULL))
            expansion_draft_placeholder(scheduler, run, suite, drafts);
    }
    expansion_draft_needs(scheduler, run, drafts);
}

bool expansion_draft_instead(struct scheduler *scheduler, const struct job *stand_in, struct vec *drafts)
{
    return draft_what_is_wanted(&(struct drafting){scheduler, stand_in->run, drafts, stand_in},
                                stand_in->suite);
}

void expansion_draft_new_groups(struct scheduler *scheduler, struct run *run, const struct suite_spec *suite,
                                struct vec *drafts)
{
    struct map covered = {0};
    struct strings platforms = {0};
    for (size_t i = 0; i < run->jobs.count; i++) {
        struct job *job = run->jobs.items[i];
        if (job->suite == suite && job->group_key && job->id == job->lead_id) {
            map_put(&covered, job->group_key, job);
            add_once(&platforms, job->platform);
        }
    }
    draft_suite(&(struct drafting){scheduler, run, drafts, .covered = &covered}, suite,
                suite->dependants.count ? &platforms : NULL);
    map_free(&covered, NULL);
    strings_free(&platforms);
}

void expansion_draft_needs(struct scheduler *scheduler, struct run *run, struct vec *drafts)
{
    const struct drafting drafting = {scheduler, run, drafts};
    const struct vec *order = &run->spec.order;
    bool has_needs = false;
    for (size_t i = order->count; i-- > 0;) {
        const struct suite_spec *suite = order->items[i];
        has_needs |= suite->dependants.count > 0;
        if (suite->dependants.count && !draft_what_is_wanted(&drafting, suite))
            expansion_draft_placeholder(scheduler, run, suite, drafts);
    }
    if (!has_needs)
        return;

    struct vec sorted = {0};
    for (size_t i = 0; i < order->count; i++) {
        for (size_t j = 0; j < drafts->count; j++) {
            if (((const struct job *)drafts->items[j])->suite == order->items[i])
                vec_push(&sorted, drafts->items[j]);
        }
    }
    vec_free(drafts);
    *drafts = sorted;
}
