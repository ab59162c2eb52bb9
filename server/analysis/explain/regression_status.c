/* Whether a finding's failures are new, already failing on the main branch, or flaky. */
#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/analysis/explain/explain_context.h"

/* How many runs back to look for one in which a test had its turn. */
#define BASELINES_TRIED 5
#define FLAKE_MEMORY (30 * DAY)

enum standing { NEW, ALREADY_FAILING, FLAKY, UNKNOWN, STANDING_COUNT };

static const struct {
    const char *name;
    const char *words; /* the branch follows, if they end in a space */
} STANDINGS[] = {
    [NEW] = {"new", "new: not failing on "},
    [ALREADY_FAILING] = {"already-failing", "already failing on "},
    [FLAKY] = {"flaky", "flaky: seen to pass and to fail on one commit"},
    [UNKNOWN] = {"unknown", "with no baseline"},
};

/* Sets *baseline to the run that says so, unless the fate is unknown. */
static enum fate fate_on_main(struct inquiry *inquiry, const struct failure *failure,
                              const struct shards **baseline)
{
    for (size_t i = 0;
         i < BASELINES_TRIED && (*baseline = past_baseline(&inquiry->past, failure->sample, i));
         i++) {
        enum fate fate = shards_fate(inquiry->db, *baseline, failure);
        if (fate != FATE_UNKNOWN)
            return fate;
    }
    return FATE_UNKNOWN;
}

/* Sets *baseline for one that is already failing. */
static enum standing standing_of(struct inquiry *inquiry, const struct failure *failure,
                                 const struct shards **baseline)
{
    const struct sample *sample = failure->sample;
    int64_t flake = failure_last_flake(inquiry->db, failure, sample->finished_at - FLAKE_MEMORY);
    if (flake == sample->attempt_id)
        return FLAKY;
    /* An earlier flake does not excuse what failed again at once, or has stayed red since. */
    flake = sample->reruns ? 0 : flake;
    enum fate fate = fate_on_main(inquiry, failure, baseline);
    if (fate == FATE_FAILED)
        return flake >= (*baseline)->closest->attempt_id ? FLAKY : ALREADY_FAILING;
    if (flake)
        return FLAKY;
    return fate == FATE_UNKNOWN ? UNKNOWN : NEW;
}

/* The tests that fail on the main branch too, but for another reason. */
struct changed {
    json_t *tests; /* as the keys of an object */
    const char *first;
    struct triage before; /* of the first */
};

static void compare_causes(struct db *db, const struct failure *failure,
                           const struct shards *baseline, struct changed *changed)
{
    json_t *other = NULL;
    for (size_t i = 0; !other && i < baseline->samples.count; i++)
        other = failure_other_cause(db, failure, baseline->samples.items[i]);
    if (!other)
        return;
    json_object_set_nocheck(changed->tests, failure->name, json_true());
    if (!changed->first) {
        changed->first = failure->name;
        triage_result(
            &(struct test_result){.status = (enum test_status)json_get_int(other, "status"),
                                  .message = (char *)json_get_text(other, "message"),
                                  .detail = (char *)json_get_text(other, "detail")},
            &changed->before);
    }
    json_decref(other);
}

static void add_changed(const struct changed *changed, const char *branch, json_t *finding)
{
    size_t count = json_object_size(changed->tests);
    if (!count)
        return;
    const struct triage *before = &changed->before;
    json_object_set_new(finding, "cause_changed", list_of_keys(changed->tests));
    finding_note(finding, "The cause has changed for %zu test%s. On %s, %s fails otherwise: %s",
                 count, text_plural((int64_t)count), branch, changed->first,
                 *before->evidence ? before->evidence : before->sentence);
}

/* names holds, for each standing, its tests as the keys of an object. */
static void add_standings(json_t *const *names, const char *branch, json_t *finding)
{
    size_t kinds = 0;
    for (size_t i = 0; i < STANDING_COUNT; i++)
        kinds += json_object_size(names[i]) > 0;
    json_t *lists = json_object();
    struct buffer note = {0};
    for (size_t i = 0; i < STANDING_COUNT; i++) {
        size_t count = json_object_size(names[i]);
        if (!count)
            continue;
        json_set_text(finding, "standing", kinds > 1 ? "mixed" : STANDINGS[i].name);
        buffer_separate(&note, "; ");
        if (kinds > 1) {
            json_object_set_new(lists, STANDINGS[i].name, list_of_keys(names[i]));
            buffer_printf(&note, "%zu test%s ", count, text_plural((int64_t)count));
        }
        const char *words = STANDINGS[i].words;
        buffer_printf(&note, "%s%s", words, text_ends_with(words, " ") ? branch : "");
    }
    if (kinds > 1)
        json_object_set(finding, "standings", lists);
    if (kinds > 1)
        finding_note(finding, "%s.", note.data);
    else if (kinds && !json_object_size(names[UNKNOWN]))
        finding_note(finding, "%c%s.", note.data[0] - 'a' + 'A', note.data + 1);
    json_decref(lists);
    buffer_free(&note);
}

void standing_describe(struct inquiry *inquiry, const struct vec *failures, json_t *finding)
{
    json_t *names[STANDING_COUNT];
    struct changed changed = {json_object()};
    const char *branch = "";
    for (size_t i = 0; i < STANDING_COUNT; i++)
        names[i] = json_object();
    for (size_t i = 0; i < failures->count; i++) {
        struct failure *failure = failures->items[i];
        if (!inquiry_covers(inquiry, failure->sample) || failure->status == TEST_SKIPPED)
            continue;
        const struct shards *baseline = NULL;
        enum standing standing = standing_of(inquiry, failure, &baseline);
        json_object_set_nocheck(names[standing], failure->name, json_true());
        if (standing == ALREADY_FAILING)
            compare_causes(inquiry->db, failure, baseline, &changed);
        baseline = past_baseline(&inquiry->past, failure->sample, 0);
        branch = baseline ? baseline->branch : branch;
    }
    add_standings(names, branch, finding);
    add_changed(&changed, branch, finding);
    json_decref(changed.tests);
    for (size_t i = 0; i < STANDING_COUNT; i++)
        json_decref(names[i]);
}
