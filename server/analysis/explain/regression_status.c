#include "server/analysis/explain/steps.h"

#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"

/* How many baselines to search for a run that reached the test. */
#define BASELINES_TRIED 5
#define FLAKE_MAX_AGE (30 * DAY)

enum regression_status { NEW, ALREADY_FAILING, FLAKY, UNKNOWN, STATUS_COUNT };

static const struct {
    const char *name;
    const char *description; /* the branch name is appended if it ends in a space */
} STATUSES[] = {
    [NEW] = {"new", "new: not failing on "},
    [ALREADY_FAILING] = {"already-failing", "already failing on "},
    [FLAKY] = {"flaky", "flaky: seen to pass and to fail on one commit"},
    [UNKNOWN] = {"unknown", "with no baseline"},
};

/* Sets *baseline to the run that has the outcome, unless the outcome is unknown. */
static enum test_outcome outcome_on_main(struct explain_context *context,
                                         const struct failure *failure,
                                         const struct shard_group **baseline)
{
    for (size_t i = 0; i < BASELINES_TRIED &&
                       (*baseline = baseline_find(&context->baselines, failure->job_result, i));
         i++) {
        enum test_outcome outcome = shard_group_outcome(context->db, *baseline, failure);
        if (outcome != TEST_OUTCOME_UNKNOWN)
            return outcome;
    }
    return TEST_OUTCOME_UNKNOWN;
}

/* Sets *baseline if the result is ALREADY_FAILING. */
static enum regression_status status_of(struct explain_context *context,
                                        const struct failure *failure,
                                        const struct shard_group **baseline)
{
    const struct job_result *job_result = failure->job_result;
    int64_t flake =
        failure_last_flake(context->db, failure, job_result->finished_at - FLAKE_MAX_AGE);
    if (flake == job_result->attempt_id)
        return FLAKY;
    /* An earlier flake is ignored if the test failed its reruns, or has failed ever since. */
    flake = job_result->reruns ? 0 : flake;
    enum test_outcome outcome = outcome_on_main(context, failure, baseline);
    if (outcome == TEST_OUTCOME_FAILED)
        return flake >= (*baseline)->closest->attempt_id ? FLAKY : ALREADY_FAILING;
    if (flake)
        return FLAKY;
    return outcome == TEST_OUTCOME_UNKNOWN ? UNKNOWN : NEW;
}

/* The tests that fail on the main branch too, but for another reason. */
struct changed_causes {
    json_t *tests; /* a JSON object that serves as a set of names */
    const char *first;
    struct triage before; /* the cause of the first test's failure on the main branch */
};

static void compare_causes(struct db *db, const struct failure *failure,
                           const struct shard_group *baseline, struct changed_causes *changed)
{
    json_t *other = NULL;
    for (size_t i = 0; !other && i < baseline->job_results.count; i++)
        other = failure_other_cause(db, failure, baseline->job_results.items[i]);
    if (!other)
        return;
    json_object_set_nocheck(changed->tests, failure->name, json_true());
    if (!changed->first) {
        changed->first = failure->name;
        enum test_status status = (enum test_status)json_get_int(other, "status");
        failure_triage_texts(status, other, &changed->before);
    }
    json_decref(other);
}

static void add_changed(const struct changed_causes *changed, const char *branch, json_t *finding)
{
    size_t count = json_object_size(changed->tests);
    if (!count)
        return;
    const struct triage *before = &changed->before;
    json_object_set_new(finding, "cause_changed", explain_object_keys(changed->tests));
    explain_add_note(finding,
                     "The cause has changed for %zu test%s. On %s, %s fails differently: %s", count,
                     text_plural((int64_t)count), branch, changed->first,
                     *before->evidence ? before->evidence : before->sentence);
}

/* For each status, `names` has a JSON object whose keys are the tests. */
static void add_statuses(json_t *const *names, const char *branch, json_t *finding)
{
    size_t kinds = 0;
    for (size_t i = 0; i < STATUS_COUNT; i++)
        kinds += json_object_size(names[i]) > 0;
    json_t *lists = json_object();
    struct buffer note = {0};
    for (size_t i = 0; i < STATUS_COUNT; i++) {
        size_t count = json_object_size(names[i]);
        if (!count)
            continue;
        json_set_text(finding, "standing", kinds > 1 ? "mixed" : STATUSES[i].name);
        buffer_separate(&note, "; ");
        if (kinds > 1) {
            json_object_set_new(lists, STATUSES[i].name, explain_object_keys(names[i]));
            buffer_printf(&note, "%zu test%s ", count, text_plural((int64_t)count));
        }
        const char *description = STATUSES[i].description;
        buffer_printf(&note, "%s%s", description, text_ends_with(description, " ") ? branch : "");
    }
    if (kinds > 1)
        json_object_set(finding, "standings", lists);
    if (kinds > 1)
        explain_add_note(finding, "%s.", note.data);
    else if (kinds && !json_object_size(names[UNKNOWN]))
        explain_add_note(finding, "%c%s.", note.data[0] - 'a' + 'A', note.data + 1);
    json_decref(lists);
    buffer_free(&note);
}

void regression_status_describe(struct explain_context *context, const struct vec *failures,
                                json_t *finding)
{
    json_t *names[STATUS_COUNT];
    struct changed_causes changed = {json_object()};
    const char *branch = "";
    for (size_t i = 0; i < STATUS_COUNT; i++)
        names[i] = json_object();
    for (size_t i = 0; i < failures->count; i++) {
        struct failure *failure = failures->items[i];
        if (!explain_includes(context, failure->job_result) || failure->status == TEST_SKIPPED)
            continue;
        const struct shard_group *baseline = NULL;
        enum regression_status status = status_of(context, failure, &baseline);
        json_object_set_nocheck(names[status], failure->name, json_true());
        if (status == ALREADY_FAILING)
            compare_causes(context->db, failure, baseline, &changed);
        baseline = baseline_find(&context->baselines, failure->job_result, 0);
        branch = baseline ? baseline->branch : branch;
    }
    add_statuses(names, branch, finding);
    add_changed(&changed, branch, finding);
    json_decref(changed.tests);
    for (size_t i = 0; i < STATUS_COUNT; i++)
        json_decref(names[i]);
}
