/* What differs from the baseline besides the failures: tests that are fixed, skipped or gone. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/analysis/explain/explain_context.h"

#define FAILURES_READ 100000
#define BASELINES_TRIED 5

/* The named results of all of a group's shards, in order of test. */
struct roll {
    struct stored_result *results;
    size_t count;
};

/* Sums that are equal for two groups with the same tests and skips, however they were sharded. */
struct digests {
    uint64_t names, skips, failures;
    bool whole; /* a test that is not listed did not run */
};

static struct digests digests_of(const struct shards *shards)
{
    struct digests digests = {.whole = shards_are_all_there(shards)};
    for (size_t i = 0; i < shards->samples.count; i++) {
        const struct sample *sample = shards->samples.items[i];
        digests.names += (uint64_t)sample->names_digest;
        digests.skips += (uint64_t)sample->skips_digest;
        digests.failures += (uint64_t)sample->failures_digest;
        digests.whole &= sample_names_all(sample);
    }
    return digests;
}

static int by_test(const void *left, const void *right)
{
    int64_t a = ((const struct stored_result *)left)->test_id;
    int64_t b = ((const struct stored_result *)right)->test_id;
    return (a > b) - (a < b);
}

static struct roll roll_of(struct db *db, const struct shards *shards)
{
    struct roll roll = {mem_alloc(sizeof(*roll.results))};
    for (size_t i = 0; i < shards->samples.count; i++) {
        const struct sample *sample = shards->samples.items[i];
        const struct counts *counts = &sample->counts;
        size_t most = (size_t)(counts->passed + counts->failed + counts->crashed + counts->skipped);
        roll.results = mem_resize(roll.results, roll.count + most + 1, sizeof(*roll.results));
        struct stored_result *read = roll.results + roll.count;
        size_t count = sample_results(db, sample, 0, read, most + 1);
        for (size_t j = 0; j < count; j++) {
            if (!(read[j].marks & (MARK_UNNAMED | MARK_WHOLE_JOB)))
                roll.results[roll.count++] = read[j];
        }
    }
    if (shards->samples.count > 1)
        qsort(roll.results, roll.count, sizeof(*roll.results), by_test);
    return roll;
}

/* The tests that a group no longer runs. */
struct absences {
    size_t count;
    struct absence {
        enum listing_name listing;
        int64_t test_id;
    } of[];
};

static struct absences *find_absences(struct db *db, const struct shards *now,
                                      const struct shards *then)
{
    struct roll after = roll_of(db, now), before = roll_of(db, then);
    struct absences *found = mem_alloc(sizeof(*found) + before.count * sizeof(*found->of));
    for (size_t i = 0, at = 0; i < before.count; i++) {
        const struct stored_result *old = &before.results[i];
        while (at < after.count && after.results[at].test_id < old->test_id)
            at++;
        if (i && old[-1].test_id == old->test_id)
            continue;
        bool listed = false, ran = false;
        for (; at < after.count && after.results[at].test_id == old->test_id; at++) {
            listed = true;
            ran |= after.results[at].status != TEST_SKIPPED;
        }
        if (!listed || (!ran && old->status != TEST_SKIPPED))
            found->of[found->count++] =
                (struct absence){listed ? LISTING_NEWLY_SKIPPED : LISTING_VANISHED, old->test_id};
    }
    free(after.results);
    free(before.results);
    return mem_resize(found, 1, sizeof(*found) + found->count * sizeof(*found->of));
}

/* Most kinds of device have the same tests and skips, so known keeps the answers by digest. */
static void list_absences(struct inquiry *inquiry, const struct shards *own,
                          const struct shards *baseline, struct map *known)
{
    struct digests now = digests_of(own), then = digests_of(baseline);
    if (!(now.whole && now.names != then.names) && !(now.skips && now.skips != then.skips))
        return;
    char *key = mem_printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, now.names, now.skips,
                           then.names, then.skips);
    struct absences *absences = map_get(known, key);
    if (!absences) {
        absences = find_absences(inquiry->db, own, baseline);
        map_put(known, key, absences);
    }
    for (size_t i = 0; i < absences->count; i++) {
        const struct absence *absence = &absences->of[i];
        if (now.whole || absence->listing != LISTING_VANISHED)
            inquiry_list(inquiry, absence->listing, own->closest, absence->test_id);
    }
    free(key);
}

/* A pass says nothing of a test that was flaky, or only in the way of another's fault. */
static void list_fixes(struct inquiry *inquiry, const struct shards *now, const struct shards *then)
{
    struct vec failures = {0};
    for (size_t i = 0; i < then->samples.count; i++)
        sample_failures(inquiry->db, then->samples.items[i],
                        FAILURES_READ - (int64_t)failures.count, &failures);
    for (size_t i = 0; i < failures.count; i++) {
        const struct failure *failure = failures.items[i];
        if (failure->status != TEST_FLAKY &&
            !(failure->notes.marks & (MARK_UNNAMED | MARK_COLLATERAL)) &&
            shards_fate(inquiry->db, now, failure) == FATE_PASSED &&
            !map_get_id(&inquiry->listings[LISTING_FLAKY].by_test, failure->test_id) &&
            failure_last_flake(inquiry->db, failure, 0) != failure->sample->attempt_id)
            inquiry_list(inquiry, LISTING_FIXED, now->closest, failure->test_id);
    }
    failures_free(&failures);
}

/* A run that ended early would hide what has gone since the one before it. */
static const struct shards *whole_baseline(struct past *past, const struct sample *sample)
{
    const struct shards *baseline;
    for (size_t i = 0; i < BASELINES_TRIED && (baseline = past_baseline(past, sample, i)); i++) {
        if (digests_of(baseline).whole)
            return baseline;
    }
    return past_baseline(past, sample, 0);
}

static json_t *compare_group(struct inquiry *inquiry, const struct sample *sample,
                             const struct shards *latest, struct map *absences)
{
    struct shards own = {0};
    past_own_shards(&inquiry->past, sample, &own);
    if (digests_of(&own).failures != digests_of(latest).failures)
        list_fixes(inquiry, &own, latest);
    list_absences(inquiry, &own, whole_baseline(&inquiry->past, sample), absences);
    vec_free(&own.samples);

    json_t *json = past_mention(latest->closest);
    json_set_text(json, "branch", latest->branch);
    json_set_text(json, "suite", sample->suite);
    json_set_int(json, "job", sample->job_id);
    json_set_int(json, "device", sample->device_id);
    json_set_bool(json, "same_driver", samples_share_attribute(sample, latest->closest, "driver"));
    const struct sample *green = past_last_green(&inquiry->past, sample);
    if (green)
        json_object_set_new(json, "last_good", past_mention(green));
    return json;
}

json_t *changes_find(struct inquiry *inquiry)
{
    json_t *baselines = json_array();
    struct map groups = {0}, absences = {0};
    for (size_t i = 0; i < inquiry->samples->count; i++) {
        const struct sample *sample = inquiry->samples->items[i];
        if (!inquiry_covers(inquiry, sample) || map_get_id(&groups, sample->lead_id))
            continue;
        map_put_id(&groups, sample->lead_id, baselines);
        const struct shards *latest = past_baseline(&inquiry->past, sample, 0);
        if (latest)
            json_array_append_new(baselines, compare_group(inquiry, sample, latest, &absences));
    }
    map_free(&groups, NULL);
    map_free(&absences, free);
    return baselines;
}
