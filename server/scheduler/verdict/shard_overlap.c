#include "server/scheduler/verdict/shard_overlap.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

/* Ordered from best to worst. */
enum severity { UNSEEN, SKIPPED, PASSED, FLAKY, FAILED, CRASHED };
#define SEVERITY_MASK UINT64_C(7)

static const enum severity SEVERITIES[] = {
    [TEST_SKIPPED] = SKIPPED, [TEST_PASSED] = PASSED,   [TEST_FLAKY] = FLAKY,
    [TEST_FAILED] = FAILED,   [TEST_CRASHED] = CRASHED,
};

/*
 * A hash set with open addressing. A slot is 0, or the hash of a test's name with a severity in its
 * lowest three bits.
 */
struct test_set {
    uint64_t *slots;
    size_t capacity; /* a power of two */
    size_t count;
};

static uint64_t *find_slot(const struct test_set *set, uint64_t hash)
{
    size_t index = (size_t)(hash >> 3) & (set->capacity - 1);
    while (set->slots[index] && (set->slots[index] ^ hash) & ~SEVERITY_MASK)
        index = (index + 1) & (set->capacity - 1);
    return &set->slots[index];
}

static void grow_set(struct test_set *set)
{
    struct test_set larger = {.capacity = set->capacity ? 2 * set->capacity : 16, set->count};
    larger.slots = mem_alloc(larger.capacity * sizeof(*larger.slots));
    for (size_t i = 0; i < set->capacity; i++) {
        if (set->slots[i])
            *find_slot(&larger, set->slots[i]) = set->slots[i];
    }
    free(set->slots);
    *set = larger;
}

static struct test_set *set_of_group(const struct job *job)
{
    struct test_set *set = map_get_id(&job->run->shard_tests, job->first_shard_id);
    if (!set) {
        set = mem_alloc(sizeof(*set));
        map_put_id(&job->run->shard_tests, job->first_shard_id, set);
    }
    return set;
}

/* Keeps the worse of the test's two results, and returns the other. */
static enum severity record_test(const struct scheduler *scheduler, struct test_set *set,
                                 const struct test_result *test)
{
    if (test->unnamed || (test->notes.marks & MARK_WHOLE_JOB))
        return UNSEEN;
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)test->name, strlen(test->name),
                     (const unsigned char *)scheduler->secret.hex);
    if (2 * set->count >= set->capacity)
        grow_set(set);
    uint64_t *slot = find_slot(set, hash);
    enum severity before = (enum severity)(*slot & SEVERITY_MASK);
    enum severity own = SEVERITIES[test->status];
    set->count += before == UNSEEN;
    *slot = (hash & ~SEVERITY_MASK) | (own > before ? own : before);
    return own > before ? before : own;
}

static char *describe_overlap(const struct counts *repeated, const struct results *results)
{
    struct counts own = results_count(results);
    int64_t count = repeated->passed + repeated->failed + repeated->crashed;
    if (!count)
        return NULL;
    if (count < own.passed + own.failed + own.crashed)
        return mem_printf("The command ignores its shard for %" PRId64 " test%s that another shard "
                          "also ran. Each test counts once.",
                          count, text_plural(count));
    return mem_strdup("The command ignores its shard: another shard ran the same tests. Each test "
                      "counts once. Select the tests with CI_FARM_SHARD and CI_FARM_SHARDS.");
}

char *shard_overlap_add(const struct scheduler *scheduler, const struct job *job,
                        const struct results *results, struct counts *repeated)
{
    *repeated = (struct counts){0};
    if (job->suite->shards == 1)
        return NULL;
    struct test_set *set = set_of_group(job);
    int64_t dropped[CRASHED + 1] = {0};
    for (size_t i = 0; i < results->tests.count; i++)
        dropped[record_test(scheduler, set, results->tests.items[i])]++;
    *repeated = (struct counts){.passed = dropped[PASSED] + dropped[FLAKY],
                                .failed = dropped[FAILED],
                                .crashed = dropped[CRASHED],
                                .skipped = dropped[SKIPPED],
                                .flaky = dropped[FLAKY]};
    return describe_overlap(repeated, results);
}

void shard_overlap_restore(const struct scheduler *scheduler, const struct job *job,
                           const struct test_result *test)
{
    record_test(scheduler, set_of_group(job), test);
}

static void free_set(void *set)
{
    free(((struct test_set *)set)->slots);
    free(set);
}

void shard_overlap_free(struct run *run)
{
    map_free(&run->shard_tests, free_set);
}
