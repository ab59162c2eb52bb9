#include "server/analysis/explain/steps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol/device.h"
#include "common/util/text.h"
#include "server/analysis/explain/causes.h"
#include "server/analysis/only_on.h"
#include "server/db/queries/lookups.h"

/* After this many lookups, only the first few tests of each remaining finding are compared. */
#define LOOKUP_LIMIT 300000
#define TESTS_ALWAYS_COMPARED 3
#define GROUP_LIMIT 8
#define DRIFTS_NOTED 4

/* An outcome pattern is a string with one of these letters for each job result of the run. */
enum { NO_OUTCOME = '-', PASSES = 'p', FAILS = 'f', FAILS_DIFFERENTLY = 'o' };

/* The tests that have the same outcome pattern. Each group is an entry of the JSON "parts". */
struct test_group {
    char *pattern;
    struct strings tests;
};

struct device_comparison {
    struct explain_context *context;
    const char *hint; /* for only_on() */
    struct vec groups;
    struct map by_pattern;
    char *overall;
    size_t tests, compared;
};

static const struct job_result *job_result_at(const struct explain_context *context, size_t index)
{
    return context->job_results->items[index];
}

/* Returns a test's outcome pattern, given its failures in the finding. The caller frees it. */
static char *pattern_of(struct explain_context *context, const struct vec *failures)
{
    const struct failure *first = failures->items[0];
    char *pattern = mem_alloc(context->job_results->count + 1);
    struct map failing = {0};
    for (size_t i = 0; i < failures->count; i++)
        map_put_id(&failing, ((const struct failure *)failures->items[i])->job_result->job_id,
                   pattern);
    for (size_t i = 0; i < context->job_results->count; i++) {
        const struct job_result *there = job_result_at(context, i);
        bool fails = map_get_id(&failing, there->job_id);
        enum test_outcome outcome = TEST_OUTCOME_UNKNOWN;
        if (!fails && text_equal(there->suite, first->job_result->suite)) {
            outcome = failure_outcome_in(context->db, first, there);
            context->lookups++;
        }
        pattern[i] = (char)(fails                            ? FAILS
                            : outcome == TEST_OUTCOME_PASSED ? PASSES
                            : outcome == TEST_OUTCOME_FAILED ? FAILS_DIFFERENTLY
                                                             : NO_OUTCOME);
    }
    map_free(&failing, NULL);
    return pattern;
}

static void add_test(struct device_comparison *comparison, const struct vec *failures)
{
    static const char by_precedence[] = {NO_OUTCOME, PASSES, FAILS_DIFFERENTLY, FAILS, 0};
    char *pattern = pattern_of(comparison->context, failures);
    for (size_t i = 0; pattern[i]; i++) {
        if (strchr(by_precedence, pattern[i]) > strchr(by_precedence, comparison->overall[i]))
            comparison->overall[i] = pattern[i];
    }
    struct test_group *group = map_get(&comparison->by_pattern, pattern);
    if (!group) {
        group = mem_alloc(sizeof(*group));
        group->pattern = mem_strdup(pattern);
        map_put(&comparison->by_pattern, pattern, group);
        vec_push(&comparison->groups, group);
    }
    strings_add(&group->tests, ((const struct failure *)failures->items[0])->name);
    comparison->compared++;
    free(pattern);
}

/* The unnamed failures of one suite and shard are treated as one test. */
static char *test_key(const struct failure *failure)
{
    const struct job_result *job_result = failure->job_result;
    return failure_is_named(failure)
               ? mem_printf("%" PRId64, failure->test_id)
               : mem_printf("%" PRId64 " %s", job_result->shard, job_result->suite);
}

static void compare_tests(struct device_comparison *comparison, const struct vec *failures)
{
    struct map by_test = {0}, failing = {0};
    struct vec tests = {0}; /* holds a vec of failures for each test */
    for (size_t i = 0; i < failures->count; i++) {
        const struct failure *failure = failures->items[i];
        char *key = test_key(failure);
        struct vec *test = map_get(&by_test, key);
        if (!test) {
            map_put(&by_test, key, test = mem_alloc(sizeof(*test)));
            vec_push(&tests, test);
        }
        vec_push(test, failures->items[i]);
        map_put_id(&failing, failure->job_result->job_id, test);
        free(key);
    }
    for (size_t i = 0; i < comparison->context->job_results->count; i++)
        comparison->overall[i] = map_get_id(&failing, job_result_at(comparison->context, i)->job_id)
                                     ? FAILS
                                     : NO_OUTCOME;
    comparison->tests = tests.count;
    for (size_t i = 0; i < tests.count; i++) {
        if (i < TESTS_ALWAYS_COMPARED || comparison->context->lookups < LOOKUP_LIMIT)
            add_test(comparison, tests.items[i]);
        vec_free(tests.items[i]);
    }
    vec_free(&tests);
    map_free(&by_test, free);
    map_free(&failing, NULL);
}

/* A device that ran several jobs passes only if it failed in none. */
static json_t *devices_where(const struct explain_context *context, const char *pattern,
                             char letter)
{
    struct map failing = {0};
    json_t *devices = json_array();
    for (size_t i = 0; letter == PASSES && pattern[i]; i++) {
        if (pattern[i] == FAILS || pattern[i] == FAILS_DIFFERENTLY)
            map_put_id(&failing, job_result_at(context, i)->device_id, devices);
    }
    for (size_t i = 0; pattern[i]; i++) {
        if (pattern[i] == letter && !map_get_id(&failing, job_result_at(context, i)->device_id))
            json_array_append(devices, job_result_at(context, i)->attrs);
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

/* Returns the devices that could have run the failing job's suite, but did not. */
static json_t *untried_devices(struct explain_context *context, const struct job_result *failing)
{
    struct map tried = {0};
    json_t *devices = json_array();
    for (size_t i = 0; i < context->job_results->count; i++) {
        if (text_equal(job_result_at(context, i)->suite, failing->suite))
            map_put_id(&tried, job_result_at(context, i)->device_id, devices);
    }
    context->devices_in_service = context->devices_in_service
                                      ? context->devices_in_service
                                      : lookup_devices_in_service(context->db);
    for (size_t i = 0; i < json_array_size(context->devices_in_service); i++) {
        json_t *attrs = json_array_get(context->devices_in_service, i);
        if (!map_get_id(&tried, json_get_int(attrs, "id")) && share_an_api(attrs, failing->attrs))
            json_array_append(devices, attrs);
    }
    map_free(&tried, NULL);
    return devices;
}

/* Returns an object that maps each attribute to the set of values that the devices have. */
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

/* Returns [{"key", "failing": [value], "passing": [value]}] for attributes with no common value. */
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
            json_array_append_new(found, json_pack("{s:s, s:o, s:o}", "key", key, "failing",
                                                   explain_object_keys(left), "passing",
                                                   explain_object_keys(right)));
    }
    json_decref(all);
    json_decref(ours);
    json_decref(theirs);
    return found;
}

/* Returns the fields to merge into a finding or a part. It is empty if no device passed. */
static json_t *find_condition(struct explain_context *context, const char *pattern,
                              const char *hint)
{
    json_t *condition = NULL;
    json_t *failing = devices_where(context, pattern, FAILS);
    json_t *passing = devices_where(context, pattern, PASSES);
    if (json_array_size(failing) && json_array_size(passing)) {
        size_t first = (size_t)(strchr(pattern, FAILS) - pattern);
        json_t *others = untried_devices(context, job_result_at(context, first));
        condition = only_on(failing, passing, others, hint);
        condition = condition ? condition : json_object();
        json_object_set_new(condition, "differences", differences(failing, passing));
        json_decref(others);
    }
    json_decref(failing);
    json_decref(passing);
    return condition ? condition : json_object();
}

static json_t *condition_for(const struct device_comparison *comparison, const char *pattern)
{
    char *key = mem_printf("%s %s", pattern, comparison->hint ? comparison->hint : "");
    json_t *condition = json_object_get(comparison->context->conditions, key);
    if (!condition) {
        condition = find_condition(comparison->context, pattern, comparison->hint);
        json_object_set_new(comparison->context->conditions, key, condition);
    }
    free(key);
    return condition;
}

static int by_size(const void *left, const void *right)
{
    const struct test_group *a = *(const struct test_group *const *)left;
    const struct test_group *b = *(const struct test_group *const *)right;
    if (a->tests.count != b->tests.count)
        return a->tests.count > b->tests.count ? -1 : 1;
    return strcmp(a->pattern, b->pattern);
}

/* Returns true if one test passed on a device where another failed, so no condition fits both. */
static bool groups_conflict(const struct device_comparison *comparison)
{
    const struct explain_context *context = comparison->context;
    struct map failing = {0};
    bool conflict = false;
    for (size_t i = 0; comparison->overall[i]; i++) {
        if (comparison->overall[i] == FAILS || comparison->overall[i] == FAILS_DIFFERENTLY)
            map_put_id(&failing, job_result_at(context, i)->device_id, &failing);
    }
    for (size_t i = 0; i < comparison->groups.count; i++) {
        const char *pattern = ((const struct test_group *)comparison->groups.items[i])->pattern;
        for (size_t j = 0; pattern[j]; j++)
            conflict |=
                pattern[j] == PASSES && map_get_id(&failing, job_result_at(context, j)->device_id);
    }
    map_free(&failing, NULL);
    return conflict && comparison->groups.count > 1;
}

/* Returns true if every group of tests has the same condition as all tests together. */
static bool groups_agree(const struct device_comparison *comparison, const json_t *condition)
{
    for (size_t i = 0; i < comparison->groups.count; i++) {
        const struct test_group *group = comparison->groups.items[i];
        const json_t *own = condition_for(comparison, group->pattern);
        if (i == GROUP_LIMIT ||
            !json_equal(json_object_get(own, "only_on"), json_object_get(condition, "only_on")))
            return false;
    }
    return true;
}

static void add_groups(struct device_comparison *comparison, json_t *finding)
{
    json_t *groups = json_array();
    qsort(comparison->groups.items, comparison->groups.count, sizeof(void *), by_size);
    for (size_t i = 0; i < comparison->groups.count && i < GROUP_LIMIT; i++) {
        const struct test_group *group = comparison->groups.items[i];
        json_t *json = json_object();
        json_set_strings(json, "tests", &group->tests);
        json_object_update(json, condition_for(comparison, group->pattern));
        json_array_append_new(groups, json);
    }
    json_object_set_new(finding, "parts", groups);
    explain_add_note(finding, "These tests do not all fail on the same devices.");
}

static void add_coverage_notes(const struct device_comparison *comparison, json_t *finding)
{
    size_t never_passed = 0;
    for (size_t i = 0; i < comparison->groups.count; i++) {
        const struct test_group *group = comparison->groups.items[i];
        never_passed += strchr(group->pattern, PASSES) ? 0 : group->tests.count;
    }
    if (never_passed)
        explain_add_note(finding, "%zu of these tests passed on no device.", never_passed);
    if (comparison->compared < comparison->tests)
        explain_add_note(finding,
                         "Only %zu of these %zu tests were used to find the passing devices.",
                         comparison->compared, comparison->tests);
}

static int by_drift(const void *left, const void *right)
{
    const struct failure *a = *(const struct failure *const *)left;
    const struct failure *b = *(const struct failure *const *)right;
    if (a->notes.drift != b->notes.drift)
        return a->notes.drift > b->notes.drift ? -1 : 1;
    return a->job_result->device_id < b->job_result->device_id ? -1 : 1;
}

/* `worst` holds one failure for each device. This function sorts it. */
static void add_drift_note(struct vec *worst, json_t *finding)
{
    qsort(worst->items, worst->count, sizeof(void *), by_drift);
    const struct failure *most = worst->items[0], *least = worst->items[worst->count - 1];
    if (most->notes.drift == least->notes.drift) {
        explain_add_note(finding, "The largest error is the same on all %zu devices.",
                         worst->count);
        return;
    }
    struct buffer note = {0};
    for (size_t i = 0; i < worst->count && i < DRIFTS_NOTED; i++) {
        const struct failure *failure = worst->items[i];
        buffer_printf(&note, "%s%.3g on ", i ? "; " : "", failure->notes.drift);
        explain_format_device(failure->job_result, &note);
    }
    if (worst->count > DRIFTS_NOTED)
        buffer_printf(&note, "; down to %.3g on the rest", least->notes.drift);
    explain_add_note(finding, "Largest error: %s.", note.data);
    buffer_free(&note);
}

/* Adds the largest numerical error on each device, and the test that had it. */
static void add_drifts(const struct vec *failures, json_t *finding)
{
    struct map worst = {0};
    struct vec order = {0};
    for (size_t i = 0; i < failures->count; i++) {
        struct failure *failure = failures->items[i];
        const struct failure *known = map_get_id(&worst, failure->job_result->device_id);
        if (!known && failure->notes.drift > 0)
            vec_push(&order, failure);
        if (failure->notes.drift > (known ? known->notes.drift : 0))
            map_put_id(&worst, failure->job_result->device_id, failure);
    }
    json_t *drifts = json_array();
    for (size_t i = 0; i < order.count; i++) {
        int64_t id = ((const struct failure *)order.items[i])->job_result->device_id;
        const struct failure *failure = order.items[i] = map_get_id(&worst, id);
        json_array_append_new(drifts, json_pack("{s:I, s:o, s:f}", "device", (json_int_t)id, "test",
                                                json_text(failure->name), "absolute",
                                                failure->notes.drift));
    }
    if (order.count)
        json_object_set(finding, "drift_by_device", drifts);
    if (order.count > 1 && json_object_get(finding, "drift") &&
        !text_equal(json_get_text(finding, "kind"), TRIAGE_KIND_NAMES[TRIAGE_BYTE_ORDER]))
        add_drift_note(&order, finding);
    json_decref(drifts);
    vec_free(&order);
    map_free(&worst, NULL);
}

void affected_devices_describe(struct explain_context *context, const struct vec *failures,
                               json_t *finding)
{
    struct device_comparison comparison = {context, causes_attribute(context, finding),
                                           .overall = mem_alloc(context->job_results->count + 1)};
    compare_tests(&comparison, failures);
    json_t *condition = condition_for(&comparison, comparison.overall);
    bool conflict = groups_conflict(&comparison);
    if (!conflict || groups_agree(&comparison, condition))
        json_object_update(finding, condition);
    if (conflict)
        add_groups(&comparison, finding);
    if (json_object_get(finding, "only_on"))
        add_coverage_notes(&comparison, finding);
    add_drifts(failures, finding);

    for (struct test_group *group; (group = vec_pop(&comparison.groups));) {
        free(group->pattern);
        strings_free(&group->tests);
        free(group);
    }
    vec_free(&comparison.groups);
    map_free(&comparison.by_pattern, NULL);
    free(comparison.overall);
}
