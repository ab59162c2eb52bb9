#include "common/triage/findings.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/triage/describe.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

/* A set of names in insertion order. */
struct names {
    struct strings list;
    struct map seen;
};

/* The failures that share one signature. */
struct group {
    struct triage triage; /* from its first failure, but with the largest drift of any */
    size_t position;
    struct names tests;
    struct names collateral;
    char *unfinished_test;
};

/* The order in which findings are listed. A broken driver or device explains many other failures,
 * while a missing module explains no others. */
static const int RANKS[] = {
    [TRIAGE_DRIVER_MISMATCH] = 0, [TRIAGE_DEVICE_FAULT] = 1,
    [TRIAGE_KERNEL_COMPILE] = 2,  [TRIAGE_OUT_OF_MEMORY] = 3,
    [TRIAGE_CRASH] = 4,           [TRIAGE_TIMEOUT] = 4,
    [TRIAGE_BYTE_ORDER] = 5,      [TRIAGE_NAN] = 6,
    [TRIAGE_TOLERANCE] = 7,       [TRIAGE_OTHER] = 7,
    [TRIAGE_MISSING_MODULE] = 8,  [TRIAGE_NO_DEVICE_SKIP] = 9,
    [TRIAGE_EMPTY] = 10,
};

const struct findings_listing FINDINGS_LISTINGS[] = {
    {"expected", "Failed as expected"},
    {"stale", "Expected to fail, but passed"},
    {"flaky", "Flaky"},
    {"fixed", "Fixed"},
    {"newly_skipped", "Newly skipped"},
    {"vanished", "Vanished"},
    {0},
};

static void names_add(struct names *names, const char *name)
{
    if (name && !map_get(&names->seen, name)) {
        map_put(&names->seen, name, names);
        strings_add(&names->list, name);
    }
}

static void names_free(struct names *names)
{
    strings_free(&names->list);
    map_free(&names->seen, NULL);
}

static struct group *add(struct findings *findings, const struct triage *triage, const char *test)
{
    struct group *group = map_get_id(&findings->by_signature, triage->signature);
    if (!group) {
        group = mem_alloc(sizeof(*group));
        *group = (struct group){*triage, findings->groups.count};
        map_put_id(&findings->by_signature, triage->signature, group);
        vec_push(&findings->groups, group);
    }
    struct drift drift = {fmax(group->triage.drift.absolute, triage->drift.absolute),
                          fmax(group->triage.drift.relative, triage->drift.relative)};
    if (!*group->triage.evidence)
        group->triage = *triage;
    group->triage.drift = drift;
    names_add(&group->tests, test);
    return group;
}

void findings_add(struct findings *findings, const struct triage *triage, const char *test)
{
    add(findings, triage, test);
}

void findings_visit(const struct test_result *result, const struct triage *triage,
                    const struct test_result *cause, void *context)
{
    struct findings *findings = context;
    struct group *group = cause ? map_get(&findings->by_sticky_test, cause->name) : NULL;
    if (group) {
        names_add(&group->collateral, result->name);
    } else {
        group = add(findings, triage, result->name);
        if (triage->sticky)
            map_put(&findings->by_sticky_test, result->name, group);
    }
    if (result->status != TEST_CRASHED)
        return;
    /* The death of the process is a separate finding from the failure's cause. */
    if (group->triage.kind != TRIAGE_CRASH && group->triage.kind != TRIAGE_TIMEOUT) {
        struct triage crash;
        describe_crash(&crash);
        group = add(findings, &crash, result->name);
    }
    /* With progress dots, the tests are only numbered, and a number is not worth showing. */
    if (!group->unfinished_test && !result->unnamed &&
        !text_starts_with(result->name, "unnamed test "))
        group->unfinished_test = mem_strdup(result->name);
}

bool findings_have_signature(const struct findings *findings, int64_t signature)
{
    return map_get_id(&findings->by_signature, signature) != NULL;
}

bool findings_have_kind(const struct findings *findings, enum triage_kind kind)
{
    for (size_t i = 0; i < findings->groups.count; i++) {
        if (((const struct group *)findings->groups.items[i])->triage.kind == kind)
            return true;
    }
    return false;
}

/* Returns the one specific group that a generic group merges into, or NULL. */
static const struct group *find_merge_target(const struct findings *findings,
                                             const struct group *generic)
{
    const struct group *found = NULL;
    for (size_t i = 0; generic->triage.merges_into && i < findings->groups.count; i++) {
        const struct group *group = findings->groups.items[i];
        if (group->triage.kind != generic->triage.merges_into || group->triage.merges_into)
            continue;
        /* Two tests that each ended their own process are two crashes. */
        if (group->triage.kind == TRIAGE_CRASH && group->tests.list.count &&
            generic->tests.list.count)
            continue;
        if (found && generic->tests.list.count)
            return NULL;
        found = found ? found : group;
    }
    return found;
}

/* A group and the generic groups that were merged into it. */
struct finding {
    const struct group *group;
    struct vec merged;
};

static void add_drift(struct buffer *text, struct drift drift)
{
    if (drift.absolute > 0)
        buffer_printf(text, ", off by up to %.3g", drift.absolute);
    if (drift.relative > 0)
        buffer_printf(text, drift.absolute > 0 ? " (relative %.3g)" : ", off by a relative %.3g",
                      drift.relative);
}

static char *text_of(const struct finding *finding, const char *unfinished_test)
{
    const struct triage *triage = &finding->group->triage;
    size_t collateral = finding->group->collateral.list.count;
    struct buffer text = {0};
    buffer_add(&text, triage->sentence);
    if (triage->kind == TRIAGE_NAN && finding->merged.count)
        buffer_add(&text, " or are out of range, which often has one cause");
    if (triage->kind == TRIAGE_TOLERANCE || triage->kind == TRIAGE_OTHER)
        add_drift(&text, triage->drift);
    if (unfinished_test)
        buffer_printf(&text, " while running %s", unfinished_test);
    if (collateral)
        buffer_printf(&text, ", and %zu later failure%s collateral", collateral,
                      collateral == 1 ? " is" : "s are");
    buffer_printf(&text, "%s%s", *triage->evidence ? ": " : "", triage->evidence);
    return buffer_take(&text);
}

static json_t *drift_to_json(struct drift drift)
{
    json_t *json = json_object();
    if (drift.absolute >= 0)
        json_object_set_new(json, "absolute", json_real(drift.absolute));
    if (drift.relative >= 0)
        json_object_set_new(json, "relative", json_real(drift.relative));
    return json;
}

static json_t *finding_to_json(const struct finding *finding)
{
    const struct group *first = finding->group;
    const char *unfinished_test = NULL;
    struct names tests = {0};
    struct strings signatures = {0};
    for (size_t i = 0; i <= finding->merged.count; i++) {
        const struct group *group = i ? finding->merged.items[i - 1] : first;
        for (size_t j = 0; j < group->tests.list.count; j++)
            names_add(&tests, group->tests.list.items[j]);
        strings_take(&signatures, mem_printf("%" PRId64, group->triage.signature));
        unfinished_test = unfinished_test ? unfinished_test : group->unfinished_test;
    }
    char *text = text_of(finding, unfinished_test);
    json_t *json = json_object();
    json_set_text(json, "kind", TRIAGE_KIND_NAMES[first->triage.kind]);
    json_set_text(json, "text", text);
    json_set_strings(json, "tests", &tests.list);
    json_set_strings(json, "signatures", &signatures);
    json_set_text(json, "evidence", *first->triage.evidence ? first->triage.evidence : NULL);
    json_set_text(json, "next", first->triage.next);
    json_set_text(json, "in_flight", unfinished_test);
    if (first->collateral.list.count)
        json_set_strings(json, "collateral", &first->collateral.list);
    if (first->triage.drift.absolute >= 0 || first->triage.drift.relative >= 0)
        json_object_set_new(json, "drift", drift_to_json(first->triage.drift));
    free(text);
    names_free(&tests);
    strings_free(&signatures);
    return json;
}

static int compare_findings(const void *left, const void *right)
{
    const struct group *a = ((const struct finding *)left)->group;
    const struct group *b = ((const struct finding *)right)->group;
    if (RANKS[a->triage.kind] != RANKS[b->triage.kind])
        return RANKS[a->triage.kind] - RANKS[b->triage.kind];
    /* Device faults and crashes are listed earliest first, and other kinds most frequent first. */
    bool by_time = a->triage.kind == TRIAGE_DEVICE_FAULT || a->triage.kind == TRIAGE_CRASH;
    if (!by_time && a->tests.list.count != b->tests.list.count)
        return a->tests.list.count > b->tests.list.count ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

json_t *findings_to_json(const struct findings *findings)
{
    size_t count = findings->groups.count, kept = 0;
    struct finding *list = mem_alloc((count + 1) * sizeof(*list));
    for (size_t i = 0; i < count; i++) {
        struct group *group = findings->groups.items[i];
        const struct group *target = find_merge_target(findings, group);
        if (target)
            vec_push(&list[target->position].merged, group);
        else
            list[i].group = group;
    }
    for (size_t i = 0; i < count; i++) {
        if (list[i].group)
            list[kept++] = list[i];
    }
    qsort(list, kept, sizeof(*list), compare_findings);

    json_t *json = json_array();
    for (size_t i = 0; i < kept; i++) {
        json_array_append_new(json, finding_to_json(&list[i]));
        vec_free(&list[i].merged);
    }
    free(list);
    return json;
}

void findings_free(struct findings *findings)
{
    for (struct group *group; (group = vec_pop(&findings->groups));) {
        names_free(&group->tests);
        names_free(&group->collateral);
        free(group->unfinished_test);
        free(group);
    }
    vec_free(&findings->groups);
    map_free(&findings->by_signature, NULL);
    map_free(&findings->by_sticky_test, NULL);
}

void findings_format_terms(const json_t *terms, struct buffer *out)
{
    for (size_t i = 0; i < json_array_size(terms); i++) {
        const json_t *term = json_array_get(terms, i);
        buffer_printf(out, "%s%s%s%s", i ? "," : "", json_get_text_or(term, "key", "?"),
                      json_get_text_or(term, "op", "="), json_get_text_or(term, "value", "?"));
    }
}

void findings_format_only_on(const json_t *finding, struct buffer *out)
{
    const json_t *terms = json_object_get(finding, "only_on");
    const json_t *devices = json_object_get(finding, "devices");
    findings_format_terms(terms, out);
    if (terms && json_is_object(devices))
        buffer_printf(out, " (%" PRId64 " failing, %" PRId64 " passing)",
                      json_get_int(devices, "failing"), json_get_int(devices, "passing"));
}
