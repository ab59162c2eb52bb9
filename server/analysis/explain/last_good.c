/* When a finding's tests last passed, and what has changed since. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "server/analysis/explain/explain_context.h"

/* How many runs back to look for one in which they passed. */
#define PASSES_SOUGHT 20
/* The last pass is sought for this many of a finding's jobs, and this many tests of each. */
#define JOBS_TRACED 8
#define TESTS_TRACED 16

/* One job's part in a finding. */
struct trace {
    const struct sample *sample;
    struct vec failures; /* the first few */
};

/* PASSED if they all did, and FAILED if any did. */
static enum fate fate_of_all(struct db *db, const struct shards *shards, const struct trace *trace)
{
    bool passed = false;
    for (size_t i = 0; i < trace->failures.count; i++) {
        enum fate fate = shards_fate(db, shards, trace->failures.items[i]);
        if (fate == FATE_FAILED || fate == FATE_UNKNOWN)
            return fate;
        passed |= fate == FATE_PASSED;
    }
    return passed ? FATE_PASSED : FATE_ABSENT;
}

/* Sets *red_since to the first failure after it, if there is one on the main branch. */
static const struct sample *find_last_pass(struct inquiry *inquiry, const struct trace *trace,
                                           const struct sample **red_since)
{
    const struct shards *shards;
    for (size_t i = 0; (shards = past_baseline(&inquiry->past, trace->sample, i)); i++) {
        enum fate fate = fate_of_all(inquiry->db, shards, trace);
        if (fate == FATE_PASSED)
            return shards->closest;
        if (fate == FATE_FAILED)
            *red_since = shards->closest;
        if (i + 1 == PASSES_SOUGHT)
            return past_last_green(&inquiry->past, trace->sample);
    }
    return NULL;
}

/*
 * Whether the pass was in an environment that has given way to the present one. Where both are in
 * this run they are two kinds of device, and "fails only on" speaks for them.
 */
static bool was_replaced(const struct inquiry *inquiry, const struct sample *then,
                         const struct sample *now)
{
    if (samples_share_environment(then, now))
        return false;
    for (size_t i = 0; then->device_id != now->device_id && i < inquiry->samples->count; i++) {
        const struct sample *other = inquiry->samples->items[i];
        if (samples_share_model(other, then) && samples_share_environment(other, then))
            return false;
    }
    return true;
}

static void add_change(const struct inquiry *inquiry, const struct sample *then,
                       const struct sample *now, json_t *finding)
{
    json_t *changes = json_array();
    struct buffer words = {0};
    for (const char *const *key = ENVIRONMENT_KEYS; *key; key++) {
        const char *from = json_get_text(then->attrs, *key), *to = json_get_text(now->attrs, *key);
        if (text_equal(from, to))
            continue;
        json_array_append_new(changes,
                              json_pack("{s:s, s:s*, s:s*}", "key", *key, "from", from, "to", to));
        buffer_separate(&words, ", ");
        buffer_printf(&words, "%s changed from %s to %s", *key, from ? from : "none",
                      to ? to : "none");
    }
    bool same_label = inquiry->commit && text_equal(inquiry->commit, then->commit);
    bool same_commit = same_label && text_equal(then->git_revision, now->git_revision);
    json_t *change = past_mention(then);
    json_set_int(change, "job", now->job_id);
    json_set_bool(change, "same_commit", same_commit);
    json_object_set_new(change, "changes", changes);
    json_object_set_new(finding, "environment", change);

    if (same_commit)
        finding_note(finding,
                     "Same commit, different environment: it passed in run %" PRId64
                     ", and since then %s.",
                     then->run_id, words.data);
    else if (inquiry->commit && then->commit && !same_label)
        finding_note(finding,
                     "Both the commit and the environment changed since it passed in run %" PRId64
                     ": the commit from %.10s to %.10s, and %s.",
                     then->run_id, then->commit, inquiry->commit, words.data);
    else
        finding_note(finding,
                     "Since it passed in run %" PRId64 ", %s; the code may have changed too.",
                     then->run_id, words.data);
    buffer_free(&words);
}

/* Returns whether the tests passed on this very commit, and notes it if the environment differed.
 */
static bool trace_commit(struct inquiry *inquiry, const struct trace *trace, json_t *finding)
{
    struct vec earlier = {0};
    const struct sample *then = NULL, *set_up_otherwise = NULL;
    bool passed = false, passed_as_it_is = false;
    if (trace->sample->commit)
        samples_of_commit(inquiry->db, trace->sample, &earlier);
    for (size_t i = 0; i < earlier.count; i++) {
        const struct sample *other = earlier.items[i];
        if (failure_fate(inquiry->db, trace->failures.items[0], other) != FATE_PASSED)
            continue;
        if (other->setup_digest != trace->sample->setup_digest) {
            set_up_otherwise = set_up_otherwise ? set_up_otherwise : other;
            continue;
        }
        if (!text_equal(other->git_revision, trace->sample->git_revision))
            continue;
        passed = true;
        passed_as_it_is |= samples_share_environment(other, trace->sample);
        if (!then && was_replaced(inquiry, other, trace->sample))
            then = other;
    }
    if (then && !passed_as_it_is)
        add_change(inquiry, then, trace->sample, finding);
    if (set_up_otherwise && !json_object_get(finding, "other_setup")) {
        json_object_set_new(finding, "other_setup", past_mention(set_up_otherwise));
        finding_note(finding,
                     "It passed on this commit in run %" PRId64 ", with another command or env.",
                     set_up_otherwise->run_id);
    }
    samples_free(&earlier);
    return passed && (then || passed_as_it_is);
}

static void note_last_good(const json_t *entries, const struct trace *traces, json_t *finding)
{
    size_t count = json_array_size(entries), found = 0;
    bool agree = true;
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(entries, i);
        found += json_get_text(entry, "commit") != NULL;
        agree &= text_equal(json_get_text(entry, "commit"),
                            json_get_text(json_array_get(entries, 0), "commit"));
    }
    struct buffer note = {0};
    for (size_t i = 0; i < (agree ? 1 : count); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (!json_get_text(entry, "commit"))
            continue;
        buffer_separate(&note, "; ");
        buffer_printf(&note, "%.10s (run %" PRId64 ")", json_get_text(entry, "commit"),
                      json_get_int(entry, "run"));
        if (!agree) {
            buffer_add(&note, " on ");
            sample_spell_device(traces[i].sample, &note);
        }
    }
    if (found)
        finding_note(finding, "Last good commit: %s.", note.data);
    buffer_free(&note);
}

static void add_traces(struct inquiry *inquiry, const struct trace *traces, size_t count,
                       json_t *finding)
{
    json_t *entries = json_array(), *found = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct sample *now = traces[i].sample, *red_since = NULL;
        const struct sample *pass = find_last_pass(inquiry, &traces[i], &red_since);
        bool told =
            json_object_get(finding, "environment") || trace_commit(inquiry, &traces[i], finding);
        /* What went red before the environment changed is the code's doing. */
        if (!told && pass && was_replaced(inquiry, pass, now) &&
            !(red_since && samples_share_environment(red_since, pass)))
            add_change(inquiry, pass, now, finding);

        json_t *entry = pass ? past_mention(pass) : json_object();
        json_set_int(entry, "device", now->device_id);
        json_array_append_new(entries, entry);
        if (pass)
            json_array_append(found, entry);
    }
    note_last_good(entries, traces, finding);
    if (json_array_size(found))
        json_object_set(finding, "last_good", found);
    json_decref(entries);
    json_decref(found);
}

/* Keeps the first job on each device. */
static void keep_for_tracing(struct trace *traces, size_t *count, struct failure *failure)
{
    size_t at = 0;
    while (at < *count && traces[at].sample->device_id != failure->sample->device_id)
        at++;
    if (at == JOBS_TRACED)
        return;
    if (at == *count)
        traces[(*count)++].sample = failure->sample;
    if (traces[at].sample == failure->sample && traces[at].failures.count < TESTS_TRACED)
        vec_push(&traces[at].failures, failure);
}

void last_good_describe(struct inquiry *inquiry, const struct vec *failures, json_t *finding)
{
    struct trace traces[JOBS_TRACED] = {0};
    size_t count = 0;
    for (size_t i = 0; i < failures->count; i++) {
        struct failure *failure = failures->items[i];
        if (inquiry_covers(inquiry, failure->sample) && failure->status != TEST_SKIPPED)
            keep_for_tracing(traces, &count, failure);
    }
    add_traces(inquiry, traces, count, finding);
    for (size_t i = 0; i < count; i++)
        vec_free(&traces[i].failures);
}
