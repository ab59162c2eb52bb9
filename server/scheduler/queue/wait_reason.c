/* Says why a job waits: what no device has ever met, or what the matching devices are doing. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/scheduler/elastic/elastic_pool.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/queue/gangs.h"
#include "server/scheduler/state/lifetime.h"
#include "server/scheduler/queue/queue_index.h"

#define VALUES_SHOWN 6

static bool is_candidate(const struct pool *pool, const struct device *device)
{
    return fleet_device_counts(device) &&
           (pool->selector.admits_hosts || !device_is_host(device->attrs));
}

/* Whether some device meets the term. If none does, values holds what the devices have instead. */
static bool anyone_meets(const struct scheduler *scheduler, const struct pool *pool,
                         const struct selector_term *term, struct strings *values, int64_t *largest)
{
    for (size_t i = 0; i < scheduler->devices.count; i++) {
        const struct device *device = scheduler->devices.items[i];
        if (!is_candidate(pool, device))
            continue;
        if (selector_term_matches_json(term, device->attrs))
            return true;
        int64_t number = json_get_int(device->attrs, term->key);
        *largest = number > *largest ? number : *largest;

        struct strings own = {0};
        attribute_values(device->attrs, term->key, &own);
        for (size_t j = 0; j < own.count && values->count <= VALUES_SHOWN; j++) {
            if (!strings_contain(values, own.items[j]))
                strings_add(values, own.items[j]);
        }
        strings_free(&own);
    }
    return false;
}

/* NULL if some device meets the term. */
static char *describe_unmet(const struct scheduler *scheduler, const struct pool *pool,
                            const struct selector_term *term)
{
    struct strings values = {0};
    struct buffer text = {0};
    int64_t largest = 0;
    bool met = anyone_meets(scheduler, pool, term, &values, &largest);
    if (!met) {
        buffer_printf(&text, "No device has ever met %s; ", term->text);
        if (!values.count)
            buffer_printf(&text, "none has the attribute %s", term->key);
        else if (term->type == ATTRIBUTE_SIZE)
            buffer_printf(&text, "the largest has %s", units_size(largest).text);
        for (size_t i = 0; term->type != ATTRIBUTE_SIZE && i < values.count; i++)
            buffer_printf(&text, "%s%s", i ? ", " : "the farm has ",
                          i < VALUES_SHOWN ? values.items[i] : "and more");
        buffer_add(&text, ".");
    }
    strings_free(&values);
    return met ? NULL : buffer_take(&text);
}

static char *describe_mismatch(const struct scheduler *scheduler, const struct pool *pool)
{
    size_t candidates = 0;
    for (size_t i = 0; i < scheduler->devices.count; i++)
        candidates += is_candidate(pool, scheduler->devices.items[i]);
    if (!scheduler->devices.count)
        return mem_strdup("No agent has joined the farm yet.");
    if (!candidates || text_equal(pool->selector.text, "type!=host"))
        return mem_printf("No device has ever met %s; the farm has no compute device, and a host "
                          "takes jobs only with type=host and a slot.",
                          pool->selector.text);

    for (size_t i = 0; i < pool->selector.count; i++) {
        char *text = describe_unmet(scheduler, pool, &pool->selector.terms[i]);
        if (text)
            return text;
    }
    return mem_printf("No one device meets all of %s, although each term is met by some.",
                      pool->selector.text);
}

/* Takes sentence over, which may be NULL. */
static void add_sentence(struct buffer *text, char *sentence)
{
    if (sentence)
        buffer_printf(text, " %s", sentence);
    free(sentence);
}

static char *describe_span(const struct suite_spec *suite)
{
    return mem_printf("The job may take %s, by its timeout%s.",
                      units_duration(terms_span(suite)).text, suite->reruns ? " and reruns" : "");
}

/* Counts the real devices, and returns one. A large farm's groups are not walked for each job. */
static const struct device *count_activities(const struct scheduler *scheduler, const struct job *job,
                                             size_t counts[ACTIVITY_COUNT])
{
    const struct group *group = job->lane->group;
    if (!group->activities[ACTIVITY_DEPENDS]) {
        memcpy(counts, group->activities, sizeof(group->activities));
        return pools_member(group, 0);
    }
    const struct device *device = NULL;
    for (size_t i = 0; i < group->members.count; i++) {
        if (placeholder_is_device(pools_member(group, i)))
            continue;
        device = pools_member(group, i);
        counts[activity_for(scheduler, job, device)]++;
    }
    return device;
}

/* Returns whether some agent stops too soon. */
static bool describe_devices(const struct scheduler *scheduler, const struct job *job, struct buffer *text)
{
    size_t counts[ACTIVITY_COUNT] = {0};
    size_t total = 0;
    const struct device *device = count_activities(scheduler, job, counts);
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        total += counts[i];
    if (device && total == 1) {
        buffer_printf(text, "Its device, %s on %s, is %s.", device_name(device->attrs),
                      device->host->name, activity_words(activity_for(scheduler, job, device)));
        add_sentence(text, device_state_reason(device));
    } else if (total) {
        buffer_printf(text, "None of its %zu devices is free:", total);
        for (size_t i = 0, listed = 0; i < ACTIVITY_COUNT; i++) {
            if (counts[i])
                buffer_printf(text, "%s %zu %s", listed++ ? "," : "", counts[i],
                              activity_words((enum activity)i));
        }
        buffer_add(text, ".");
    }
    return counts[ACTIVITY_TOO_BRIEF];
}

/* Returns whether the job is too long for it. */
static bool describe_offer(const struct elastic_pool *offer, const struct job *job, struct buffer *text)
{
    const struct device *stand_in = placeholder_of_pool(offer);
    bool too_long = offer->terms && terms_span(job->suite) > offer->terms->span;
    buffer_separate(text, " ");
    if (too_long) {
        buffer_printf(text, "The Slurm pool %s takes jobs of up to %s.", offer->name,
                      units_duration(offer->terms->span).text);
    } else if (gangs_size(job->pool, stand_in, job->suite->devices) < job->suite->devices) {
        buffer_printf(text, "An allocation of the Slurm pool %s has too few.", offer->name);
    } else if (device_state_admin(stand_in)->kind) {
        buffer_printf(text, "The Slurm pool %s is closed.", offer->name);
        add_sentence(text, device_state_reason(stand_in));
    } else if (offer->status) {
        buffer_add(text, offer->status);
    } else {
        buffer_printf(text, "It waits for an agent from the Slurm pool %s.", offer->name);
    }
    return too_long;
}

static char *describe_group(const struct scheduler *scheduler, const struct job *job)
{
    const struct group *group = job->lane->group;
    if (!group->members.count)
        return mem_printf("No device of its kind (%s) matches %s any more.", group->key,
                          group->pool->selector.text);
    struct buffer text = {0};
    bool too_long = describe_devices(scheduler, job, &text);
    for (size_t i = 0; group->activities[ACTIVITY_DEPENDS] && i < group->members.count; i++) {
        if (placeholder_is_device(pools_member(group, i)))
            too_long |= describe_offer(pools_member(group, i)->host->pool, job, &text);
    }
    if (too_long)
        add_sentence(&text, describe_span(job->suite));
    return buffer_take(&text);
}

static char *describe_small_hosts(const struct scheduler *scheduler, const struct job *job)
{
    int64_t most = 0;
    for (size_t i = 0; i < scheduler->devices.count; i++) {
        const struct device *device = scheduler->devices.items[i];
        int64_t size = selector_matches_json(&job->pool->selector, device->attrs)
                           ? gangs_size(job->pool, device, job->suite->devices)
                           : 0;
        most = size > most ? size : most;
    }
    return mem_printf("No host has ever had %" PRId64 " devices of one kind that meet %s; the most "
                      "is %" PRId64 ".",
                      job->suite->devices, job->pool->selector.text, most);
}

static char *describe_lane(const struct scheduler *scheduler, const struct job *job)
{
    if (job->reserved.count)
        return mem_printf("It has reserved %zu devices on %s, and starts when all are free.",
                          job->reserved.count,
                          ((const struct device *)job->reserved.items[0])->host->name);
    if (job->lane->group->members.count && !gangs_find_able(job->lane->group, job->suite->devices))
        return mem_printf("No host has %" PRId64 " devices of its kind any more.",
                          job->suite->devices);
    char *group = describe_group(scheduler, job);
    char *text =
        job->suite->devices > 1
            ? mem_printf("It needs %" PRId64 " devices on one host. %s", job->suite->devices, group)
            : mem_strdup(group);
    free(group);
    return text;
}

char *wait_reason_describe(const struct scheduler *scheduler, const struct job *job)
{
    struct pool *pool = job->pool;
    if (job->awaiting_needs)
        return mem_strdup(job->reason);
    if (!job->lane && pool->device_count)
        return describe_small_hosts(scheduler, job);
    if (job->lane) {
        char *group = describe_lane(scheduler, job);
        char *text = job->reason ? mem_printf("%s %s", job->reason, group) : mem_strdup(group);
        free(group);
        return text;
    }
    if (!pool->mismatch || pool->mismatch_revision != scheduler->fleet_revision) {
        free(pool->mismatch);
        pool->mismatch = describe_mismatch(scheduler, pool);
        pool->mismatch_revision = scheduler->fleet_revision;
    }
    return mem_strdup(pool->mismatch);
}
