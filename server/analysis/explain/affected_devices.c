/* Where a finding's tests fail, against the devices on which they passed in the same run. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol/device.h"
#include "common/util/text.h"
#include "server/analysis/explain/explain_context.h"
#include "server/analysis/only_on.h"
#include "server/db/queries/lookups.h"

/* Past this many lookups, each further finding is judged by its first few tests. */
#define LOOKUP_LIMIT 300000
#define TESTS_ALWAYS_COMPARED 3
#define PART_LIMIT 8
#define DRIFTS_NOTED 4

/* A pattern has one of these letters for each of the run's samples. */
enum { SILENT = '-', PASSES = 'p', FAILS = 'f', FAILS_OTHERWISE = 'o' };

/* Tests that fared alike everywhere. */
struct part {
    char *pattern;
    struct strings tests;
};

struct spread {
    struct inquiry *inquiry;
    const char *hint; /* for only_on() */
    struct vec parts;
    struct map by_pattern;
    char *overall;
    size_t tests, compared;
};

static const struct sample *sample_at(const struct inquiry *inquiry, size_t index)
{
    return inquiry->samples->items[index];
}

/* failures are those of one test in the finding. */
static char *pattern_of(struct inquiry *inquiry, const struct vec *failures)
{
    const struct failure *first = failures->items[0];
    char *pattern = mem_alloc(inquiry->samples->count + 1);
    struct map failing = {0};
    for (size_t i = 0; i < failures->count; i++)
        map_put_id(&failing, ((const struct failure *)failures->items[i])->sample->job_id, pattern);
    for (size_t i = 0; i < inquiry->samples->count; i++) {
        const struct sample *there = sample_at(inquiry, i);
        bool fails = map_get_id(&failing, there->job_id);
        enum fate fate = FATE_UNKNOWN;
        if (!fails && text_equal(there->suite, first->sample->suite)) {
            fate = failure_fate(inquiry->db, first, there);
            inquiry->lookups++;
        }
        pattern[i] = (char)(fails                 ? FAILS
                            : fate == FATE_PASSED ? PASSES
                            : fate == FATE_FAILED ? FAILS_OTHERWISE
                                                  : SILENT);
    }
    map_free(&failing, NULL);
    return pattern;
}

static void add_test(struct spread *spread, const struct vec *failures)
{
    static const char by_weight[] = {SILENT, PASSES, FAILS_OTHERWISE, FAILS, 0};
    char *pattern = pattern_of(spread->inquiry, failures);
    for (size_t i = 0; pattern[i]; i++) {
        if (strchr(by_weight, pattern[i]) > strchr(by_weight, spread->overall[i]))
            spread->overall[i] = pattern[i];
    }
    struct part *part = map_get(&spread->by_pattern, pattern);
    if (!part) {
        part = mem_alloc(sizeof(*part));
        part->pattern = mem_strdup(pattern);
        map_put(&spread->by_pattern, pattern, part);
        vec_push(&spread->parts, part);
    }
    strings_add(&part->tests, ((const struct failure *)failures->items[0])->name);
    spread->compared++;
    free(pattern);
}

/* Those that have no name stand together, for each suite and shard. */
static char *test_key(const struct failure *failure)
{
    const struct sample *sample = failure->sample;
    return failure_is_named(failure) ? mem_printf("%" PRId64, failure->test_id)
                                     : mem_printf("%" PRId64 " %s", sample->shard, sample->suite);
}

static void compare_tests(struct spread *spread, const struct vec *failures)
{
    struct map by_test = {0}, failing = {0};
    struct vec tests = {0}; /* for each, a vec of its failures */
    for (size_t i = 0; i < failures->count; i++) {
        const struct failure *failure = failures->items[i];
        char *key = test_key(failure);
        struct vec *test = map_get(&by_test, key);
        if (!test) {
            map_put(&by_test, key, test = mem_alloc(sizeof(*test)));
            vec_push(&tests, test);
        }
        vec_push(test, failures->items[i]);
        map_put_id(&failing, failure->sample->job_id, test);
        free(key);
    }
    for (size_t i = 0; i < spread->inquiry->samples->count; i++)
        spread->overall[i] =
            map_get_id(&failing, sample_at(spread->inquiry, i)->job_id) ? FAILS : SILENT;
    spread->tests = tests.count;
    for (size_t i = 0; i < tests.count; i++) {
        if (i < TESTS_ALWAYS_COMPARED || spread->inquiry->lookups < LOOKUP_LIMIT)
            add_test(spread, tests.items[i]);
        vec_free(tests.items[i]);
    }
    vec_free(&tests);
    map_free(&by_test, free);
    map_free(&failing, NULL);
}

/* A device that ran several jobs passes only if it failed in none. */
static json_t *devices_where(const struct inquiry *inquiry, const char *pattern, char letter)
{
    struct map failing = {0};
    json_t *devices = json_array();
    for (size_t i = 0; letter == PASSES && pattern[i]; i++) {
        if (pattern[i] == FAILS || pattern[i] == FAILS_OTHERWISE)
            map_put_id(&failing, sample_at(inquiry, i)->device_id, devices);
    }
    for (size_t i = 0; pattern[i]; i++) {
        if (pattern[i] == letter && !map_get_id(&failing, sample_at(inquiry, i)->device_id))
            json_array_append(devices, sample_at(inquiry, i)->attrs);
    }
    map_free(&failing, NULL);
    return devices;
}

static bool share_an_api(const json_t *a, const json_t *b)
{
    struct strings ours = {0}, theirs = {0};
    attribute_values(a, "api", &ours);
    attribute_values(b, "api", &theirs);
    bool shared = !ours.count && !theirs.count;
    for (size_t i = 0; i < ours.count; i++)
        shared |= strings_contain(&theirs, ours.items[i]);
    strings_free(&ours);
    strings_free(&theirs);
    return shared;
}

/* The devices that could run the failing job's suite, and did not. */
static json_t *untried_devices(struct inquiry *inquiry, const struct sample *failing)
{
    struct map tried = {0};
    json_t *devices = json_array();
    for (size_t i = 0; i < inquiry->samples->count; i++) {
        if (text_equal(sample_at(inquiry, i)->suite, failing->suite))
            map_put_id(&tried, sample_at(inquiry, i)->device_id, devices);
    }
    inquiry->fleet = inquiry->fleet ? inquiry->fleet : lookup_fleet(inquiry->db);
    for (size_t i = 0; i < json_array_size(inquiry->fleet); i++) {
        json_t *attrs = json_array_get(inquiry->fleet, i);
        if (!map_get_id(&tried, json_get_int(attrs, "id")) && share_an_api(attrs, failing->attrs))
            json_array_append(devices, attrs);
    }
    map_free(&tried, NULL);
    return devices;
}

/* For each key, the values that the devices have, as the keys of an object. */
static json_t *values_among(const json_t *devices)
{
    static const char *const identities[] = {"id", "uuid", "pci", "host", NULL};
    json_t *values = json_object();
    for (size_t i = 0; i < json_array_size(devices); i++) {
        json_t *attrs = json_array_get(devices, i), *value;
        const char *key;
        json_object_foreach (attrs, key, value) {
            char *text = text_index(identities, key) < 0 ? attribute_text(attrs, key) : NULL;
            if (text && !json_object_get(values, key))
                json_object_set_new(values, key, json_object());
            if (text)
                json_set_bool(json_object_get(values, key), text, true);
            free(text);
        }
    }
    return values;
}

/* [{"key", "failing": [value], "passing": [value]}] where the two sides share no value. */
static json_t *differences(const json_t *failing, const json_t *passing)
{
    json_t *ours = values_among(failing), *theirs = values_among(passing);
    json_t *all = json_copy(ours), *found = json_array(), *unused;
    json_object_update_missing(all, theirs);
    const char *key, *value;
    json_object_foreach (all, key, unused) {
        json_t *left = json_object_get(ours, key), *right = json_object_get(theirs, key), *flag;
        bool shared = false;
        json_object_foreach (left, value, flag)
            shared |= json_object_get(right, value) != NULL;
        if (!shared)
            json_array_append_new(found,
                                  json_pack("{s:s, s:o, s:o}", "key", key, "failing",
                                            list_of_keys(left), "passing", list_of_keys(right)));
    }
    json_decref(all);
    json_decref(ours);
    json_decref(theirs);
    return found;
}

/* The fields to merge into a finding or a part; none without a passing device. */
static json_t *make_claim(struct inquiry *inquiry, const char *pattern, const char *hint)
{
    json_t *claim = NULL;
    json_t *failing = devices_where(inquiry, pattern, FAILS);
    json_t *passing = devices_where(inquiry, pattern, PASSES);
    if (json_array_size(failing) && json_array_size(passing)) {
        size_t first = (size_t)(strchr(pattern, FAILS) - pattern);
        json_t *others = untried_devices(inquiry, sample_at(inquiry, first));
        claim = only_on(failing, passing, others, hint);
        claim = claim ? claim : json_object();
        json_object_set_new(claim, "differences", differences(failing, passing));
        json_decref(others);
    }
    json_decref(failing);
    json_decref(passing);
    return claim ? claim : json_object();
}

static json_t *claim_for(const struct spread *spread, const char *pattern)
{
    char *key = mem_printf("%s %s", pattern, spread->hint ? spread->hint : "");
    json_t *claim = json_object_get(spread->inquiry->claims, key);
    if (!claim) {
        claim = make_claim(spread->inquiry, pattern, spread->hint);
        json_object_set_new(spread->inquiry->claims, key, claim);
    }
    free(key);
    return claim;
}

static int by_size(const void *left, const void *right)
{
    const struct part *a = *(const struct part *const *)left;
    const struct part *b = *(const struct part *const *)right;
    if (a->tests.count != b->tests.count)
        return a->tests.count > b->tests.count ? -1 : 1;
    return strcmp(a->pattern, b->pattern);
}

/* Whether some test passed on a device where another failed, so that no one claim fits both. */
static bool is_uneven(const struct spread *spread)
{
    const struct inquiry *inquiry = spread->inquiry;
    struct map failing = {0};
    bool uneven = false;
    for (size_t i = 0; spread->overall[i]; i++) {
        if (spread->overall[i] == FAILS || spread->overall[i] == FAILS_OTHERWISE)
            map_put_id(&failing, sample_at(inquiry, i)->device_id, &failing);
    }
    for (size_t i = 0; i < spread->parts.count; i++) {
        const char *pattern = ((const struct part *)spread->parts.items[i])->pattern;
        for (size_t j = 0; pattern[j]; j++)
            uneven |=
                pattern[j] == PASSES && map_get_id(&failing, sample_at(inquiry, j)->device_id);
    }
    map_free(&failing, NULL);
    return uneven && spread->parts.count > 1;
}

/* Whether the claim for all the tests is also the one that each would get alone. */
static bool parts_agree(const struct spread *spread, const json_t *claim)
{
    for (size_t i = 0; i < spread->parts.count; i++) {
        const struct part *part = spread->parts.items[i];
        const json_t *own = claim_for(spread, part->pattern);
        if (i == PART_LIMIT ||
            !json_equal(json_object_get(own, "only_on"), json_object_get(claim, "only_on")))
            return false;
    }
    return true;
}

static void add_parts(struct spread *spread, json_t *finding)
{
    json_t *parts = json_array();
    qsort(spread->parts.items, spread->parts.count, sizeof(void *), by_size);
    for (size_t i = 0; i < spread->parts.count && i < PART_LIMIT; i++) {
        const struct part *part = spread->parts.items[i];
        json_t *json = json_object();
        json_set_strings(json, "tests", &part->tests);
        json_object_update(json, claim_for(spread, part->pattern));
        json_array_append_new(parts, json);
    }
    json_object_set_new(finding, "parts", parts);
    finding_note(finding, "These tests do not all fail on the same devices.");
}

static void note_limits(const struct spread *spread, json_t *finding)
{
    size_t unpassed = 0;
    for (size_t i = 0; i < spread->parts.count; i++) {
        const struct part *part = spread->parts.items[i];
        unpassed += strchr(part->pattern, PASSES) ? 0 : part->tests.count;
    }
    if (unpassed)
        finding_note(finding, "%zu of these tests passed on no device.", unpassed);
    if (spread->compared < spread->tests)
        finding_note(finding, "The passing devices were judged by %zu of these %zu tests.",
                     spread->compared, spread->tests);
}

static int by_drift(const void *left, const void *right)
{
    const struct failure *a = *(const struct failure *const *)left;
    const struct failure *b = *(const struct failure *const *)right;
    if (a->notes.drift != b->notes.drift)
        return a->notes.drift > b->notes.drift ? -1 : 1;
    return a->sample->device_id < b->sample->device_id ? -1 : 1;
}

/* worst has a failure for each device, and is sorted here. */
static void note_drifts(struct vec *worst, json_t *finding)
{
    qsort(worst->items, worst->count, sizeof(void *), by_drift);
    const struct failure *most = worst->items[0], *least = worst->items[worst->count - 1];
    if (most->notes.drift == least->notes.drift) {
        finding_note(finding, "The largest error is the same on all %zu devices.", worst->count);
        return;
    }
    struct buffer note = {0};
    for (size_t i = 0; i < worst->count && i < DRIFTS_NOTED; i++) {
        const struct failure *failure = worst->items[i];
        buffer_printf(&note, "%s%.3g on ", i ? "; " : "", failure->notes.drift);
        sample_spell_device(failure->sample, &note);
    }
    if (worst->count > DRIFTS_NOTED)
        buffer_printf(&note, "; down to %.3g on the rest", least->notes.drift);
    finding_note(finding, "Largest error: %s.", note.data);
    buffer_free(&note);
}

/* The largest error on each device, and the test that had it. */
static void add_drifts(const struct vec *failures, json_t *finding)
{
    struct map worst = {0};
    struct vec order = {0};
    for (size_t i = 0; i < failures->count; i++) {
        struct failure *failure = failures->items[i];
        const struct failure *known = map_get_id(&worst, failure->sample->device_id);
        if (!known && failure->notes.drift > 0)
            vec_push(&order, failure);
        if (failure->notes.drift > (known ? known->notes.drift : 0))
            map_put_id(&worst, failure->sample->device_id, failure);
    }
    json_t *drifts = json_array();
    for (size_t i = 0; i < order.count; i++) {
        int64_t id = ((const struct failure *)order.items[i])->sample->device_id;
        const struct failure *failure = order.items[i] = map_get_id(&worst, id);
        json_array_append_new(drifts, json_pack("{s:I, s:o, s:f}", "device", (json_int_t)id, "test",
                                                json_text(failure->name), "absolute",
                                                failure->notes.drift));
    }
    if (order.count)
        json_object_set(finding, "drift_by_device", drifts);
    if (order.count > 1 && json_object_get(finding, "drift") &&
        !text_equal(json_get_text(finding, "kind"), TRIAGE_KIND_NAMES[TRIAGE_BYTE_ORDER]))
        note_drifts(&order, finding);
    json_decref(drifts);
    vec_free(&order);
    map_free(&worst, NULL);
}

void spread_describe(struct inquiry *inquiry, const struct vec *failures, json_t *finding)
{
    struct spread spread = {inquiry, causes_attribute(inquiry, finding),
                            .overall = mem_alloc(inquiry->samples->count + 1)};
    compare_tests(&spread, failures);
    json_t *claim = claim_for(&spread, spread.overall);
    bool uneven = is_uneven(&spread);
    if (!uneven || parts_agree(&spread, claim))
        json_object_update(finding, claim);
    if (uneven)
        add_parts(&spread, finding);
    if (json_object_get(finding, "only_on"))
        note_limits(&spread, finding);
    add_drifts(failures, finding);

    for (struct part *part; (part = vec_pop(&spread.parts));) {
        free(part->pattern);
        strings_free(&part->tests);
        free(part);
    }
    vec_free(&spread.parts);
    map_free(&spread.by_pattern, NULL);
    free(spread.overall);
}
